//! The AIR passes, and the optimizers that stand for them.

use super::language::Language;
use super::names::{self, Named};
use crate::error::{Locate, Result, refuse_at};
use crate::schema::optimizers::{OptimizerRow, OptimizerTable};
use crate::table::Table;

/// The layers that every engine has.
const LAYERS: [&str; 1] = ["ssa"];

pub struct Optimizers {
    pub passes: Vec<Named>,
    pub optimizers: Vec<Optimizer>,
}

pub struct Optimizer {
    pub name: String,
    pub passes: Vec<String>,
    pub layer: Option<&'static str>,
}

pub fn load(table: &Table, language: &Language) -> Result<Optimizers> {
    let OptimizerTable { pass, optimizer } = table.parse()?;
    let mut all_names = pass.iter().map(|row| &row.name).chain(optimizer.iter().map(|row| &row.name));
    table.distinct("pass or optimizer", all_names.clone())?;
    // An ordering directive takes either kind of name.
    if let Some(name) = all_names.find(|name| language.has(name)) {
        refuse_at!(table.at(name), "`{}` is a module or group of Wist", name);
    }
    let passes = names::named("pass", table, pass)?;
    let optimizers = optimizer.iter().map(|row| read(table, row, &passes)).collect::<Result<_>>()?;
    Ok(Optimizers { passes, optimizers })
}

fn read(table: &Table, row: &OptimizerRow, known: &[Named]) -> Result<Optimizer> {
    let (name, location) = (row.name.to_string(), table.at(&row.name));
    names::check(&name).at(&location)?;
    if row.passes.is_empty() == row.layer.is_none() {
        refuse_at!(location, "`{name}` needs either `passes` or a `layer`");
    }
    let passes =
        table.read_all(&row.passes, |pass| names::find("pass", pass, known).map(|_| pass.to_owned()))?;
    Ok(Optimizer { name, passes, layer: table.choice("layer", &row.layer, &LAYERS)? })
}
