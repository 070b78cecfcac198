//! The structural operations of SSA, and the regions that effects are described by.

use super::intrinsics::Intrinsic;
use super::names::{self, Named};
use super::operands::{self, Operand};
use super::types::Type;
use crate::error::{Result, refuse_at, unique};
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

impl Ssa {
    /// SSA text spells its own operations and the intrinsics alike.
    pub fn check_no_intrinsic_clashes(&self, intrinsics: &[Intrinsic]) -> Result<()> {
        match intrinsics.iter().find(|row| self.operations.iter().any(|op| op.row.name == row.name)) {
            Some(row) => Err(row.location.error(format!("`{}` is an operation of SSA text", row.name))),
            None => Ok(()),
        }
    }
}

pub fn load(table: &Table) -> Result<Ssa> {
    let SsaTable { region, operation } = table.parse()?;
    let regions = names::named("region", table, region)?;
    if let Some(extra) = regions.get(u8::BITS as usize) {
        refuse_at!(extra.location, "there is room for eight regions");
    }
    let mut operations = Vec::new();
    for row in operation {
        operations.push(Operation {
            row: Named::read(table, &row.name, &row.doc)?,
            attributes: operands::load(table, &row.attributes)?,
            takes: table.read_all(&row.takes, Type::parse)?,
            rest: table.choice("rest", &row.rest, &["nothing", "arguments", "results"])?.unwrap_or("nothing"),
            edges: table.choice("edge count", &row.edges, &["none", "one", "two", "some"])?,
            spelled: row.spelled.unwrap_or(true),
        });
    }
    unique("operation", operations.iter().map(|op| (&op.row.name, &op.row.location)))?;
    Ok(Ssa { regions, operations })
}
