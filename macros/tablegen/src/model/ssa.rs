//! The structural operations of SSA, and the regions that effects are described by.

use super::choice;
use super::names::{self, Named};
use super::operands::{self, Operand};
use super::types::Type;
use crate::error::{Locate, Result, unique};
use crate::schema::catalog::SsaTable;
use crate::table::Table;

pub struct Ssa {
    pub regions: Vec<Named>,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    pub row: Named,
    pub attributes: Vec<Operand>,
    pub takes: Vec<Type>,
    pub rest: &'static str,
    /// Present for terminators.
    pub edges: Option<&'static str>,
    pub spelled: bool,
}

pub fn load(table: &Table) -> Result<Ssa> {
    let SsaTable { region, operation } = table.parse()?;
    let regions = names::named("region", table, region)?;
    if let Some(extra) = regions.get(u8::BITS as usize) {
        return Err(extra.location.error("there is room for eight regions"));
    }
    let mut operations = Vec::new();
    for row in operation {
        let location = table.at(&row.name);
        names::check(row.name.get_ref()).at(&location)?;
        operations.push(Operation {
            attributes: operands::load(table, &row.attributes)?,
            takes: row.takes.iter().map(|ty| Type::read(table, ty)).collect::<Result<_>>()?,
            rest: choice(table, "rest", &row.rest, &["nothing", "arguments", "results"])?
                .unwrap_or("nothing"),
            edges: choice(table, "edge count", &row.edges, &["none", "one", "two", "some"])?,
            spelled: row.spelled.unwrap_or(true),
            row: Named { name: row.name.into_inner(), doc: row.doc, location },
        });
    }
    unique("operation", operations.iter().map(|op| (op.row.name.clone(), &op.row.location)))?;
    Ok(Ssa { regions, operations })
}
