//! WebAssembly operators: families expanded, and immediates matched with their intrinsics' operands.

use super::family::{self, Member};
use super::intrinsics::{self, Intrinsic};
use super::names;
use crate::error::{Locate, Location, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::wasm::{OperatorsRow, WasmTable};
use crate::table::Table;

pub struct Operator {
    pub name: String,
    pub location: Location,
    /// An index into the model's intrinsics.
    pub intrinsic: usize,
    /// The operand that each immediate supplies. Every operand occurs once.
    pub immediates: Vec<Option<String>>,
}

pub fn load(table: &Table, intrinsics: &[Intrinsic]) -> Result<Vec<Operator>> {
    let mut all = Vec::new();
    for row in table.parse::<WasmTable>()?.operators {
        for name in &row.names {
            for member in family::members(&row.types, &row.each).at(&table.at(name))? {
                all.push(operator(table, &row, name, &member, intrinsics)?);
            }
        }
    }
    unique("operator", all.iter().map(|row| (row.name.clone(), &row.location)))?;
    Ok(all)
}

fn operator(
    table: &Table,
    row: &OperatorsRow,
    name: &Text,
    member: &Member,
    all: &[Intrinsic],
) -> Result<Operator> {
    let location = table.at(name);
    let name = member.fill(name.get_ref()).at(&location)?;
    names::check(&name).at(&location)?;
    let target = match &row.intrinsic {
        Some(text) => member.fill(&text.get_ref().replace("$NAME", &name)).at(&table.at(text))?,
        None => name.clone(),
    };
    let intrinsic = intrinsics::find(&target, all).at(&location)?;
    if all[intrinsic].raw {
        return Err(location.error(format!("`{target}` uses raw pointers, so it would escape the sandbox")));
    }
    let operands = || all[intrinsic].operands.iter().map(|operand| operand.name.as_str());
    let mut immediates = Vec::new();
    for text in &row.immediates {
        lookup("operand", text.get_ref(), operands().chain(["_"])).at(&table.at(text))?;
        immediates.push(Some(text.get_ref().clone()).filter(|operand| operand != "_"));
    }
    match operands().find(|&operand| immediates.iter().flatten().filter(|it| *it == operand).count() != 1) {
        Some(operand) => {
            Err(location.error(format!("`immediates` must name the operand `{operand}` of `{target}` once")))
        }
        None => Ok(Operator { name, location, intrinsic, immediates }),
    }
}
