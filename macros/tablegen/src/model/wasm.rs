//! WebAssembly operators: families expanded, and immediates matched with the operands of what they become.

use super::family::{self, Member};
use super::intrinsics::{self, Intrinsic};
use super::names;
use super::opcodes::{Definition, Opcode};
use super::operands::Operand;
use crate::error::{Checked, Locate, Location, Result, lookup, refuse, unique};
use crate::schema::Text;
use crate::schema::wasm::{OperatorsRow, WasmTable};
use crate::table::Table;

pub struct Operator {
    pub name: String,
    pub location: Location,
    pub becomes: Instruction,
    /// The operand that each immediate supplies. Every operand occurs once.
    pub immediates: Vec<Option<String>>,
}

/// An intrinsic, or an opcode that expands to some.
pub struct Instruction {
    pub name: String,
    pub is_opcode: bool,
    pub operands: Vec<Operand>,
    pub gives_bool: bool,
    pub traps: bool,
}

impl Instruction {
    fn named(name: &str, intrinsics: &[Intrinsic], opcodes: &[Opcode]) -> Checked<Instruction> {
        let safe = |row: &Intrinsic| {
            if row.raw {
                refuse!("`{}` uses raw pointers, so it would escape the sandbox", row.name);
            }
            Ok(())
        };
        let opcode = opcodes.iter().find(|opcode| opcode.row.name == name);
        if let Some(Opcode { definition: Definition::Expansion(expansion), operands, .. }) = opcode {
            let is_step = |row: &&Intrinsic| expansion.steps.iter().any(|step| step.name == row.name);
            intrinsics.iter().filter(is_step).try_for_each(safe)?;
            return Ok(Instruction {
                name: name.to_owned(),
                is_opcode: true,
                operands: operands.clone(),
                gives_bool: false,
                traps: true,
            });
        }
        let row = &intrinsics[intrinsics::find(name, intrinsics)?];
        let gives_bool = row.results.last().copied().flatten().is_some_and(|ty| ty.name == "bool");
        safe(row)?;
        Ok(Instruction {
            name: name.to_owned(),
            is_opcode: false,
            operands: row.operands.clone(),
            gives_bool,
            traps: row.traps,
        })
    }
}

pub fn load(table: &Table, intrinsics: &[Intrinsic], opcodes: &[Opcode]) -> Result<Vec<Operator>> {
    let mut all = Vec::new();
    for row in table.parse::<WasmTable>()?.operators {
        for name in &row.names {
            for member in family::members(&row.types, &row.each).at(&table.at(name))? {
                all.push(operator(table, &row, name, &member, intrinsics, opcodes)?);
            }
        }
    }
    unique("operator", all.iter().map(|row| (&row.name, &row.location)))?;
    Ok(all)
}

fn operator(
    table: &Table,
    row: &OperatorsRow,
    name: &Text,
    member: &Member,
    intrinsics: &[Intrinsic],
    opcodes: &[Opcode],
) -> Result<Operator> {
    let location = table.at(name);
    let name = member.fill(name).at(&location)?;
    names::check(&name).at(&location)?;
    let target = match &row.intrinsic {
        Some(text) => member.fill(&text.replace("$NAME", &name)).at(&table.at(text))?,
        None => name.clone(),
    };
    let becomes = Instruction::named(&target, intrinsics, opcodes).at(&location)?;
    let operands = || becomes.operands.iter().map(|operand| operand.name.as_str());
    let mut immediates = Vec::new();
    for text in &row.immediates {
        lookup("operand", text, operands().chain(["_"])).at(&table.at(text))?;
        immediates.push((**text != "_").then(|| text.to_string()));
    }
    match operands().find(|&operand| immediates.iter().flatten().filter(|it| *it == operand).count() != 1) {
        Some(operand) => {
            Err(location.error(format!("`immediates` must name the operand `{operand}` of `{target}` once")))
        }
        None => Ok(Operator { name, location, becomes, immediates }),
    }
}
