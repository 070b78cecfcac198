//! The AIR passes, and the optimizers that stand for them.

use super::choice;
use super::language::{Language, distinct};
use super::names::{self, Named};
use crate::error::{Locate, Result};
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
    let all_names = pass.iter().map(|row| &row.name).chain(optimizer.iter().map(|row| &row.name));
    distinct("pass or optimizer", table, all_names.clone())?;
    // An ordering directive takes either kind of name.
    if let Some(name) = all_names.into_iter().find(|name| language.has(name.get_ref())) {
        return Err(table.at(name).error(format!("`{}` is a module or group of Wist", name.get_ref())));
    }
    let passes = names::named("pass", table, pass)?;
    let optimizers = optimizer.iter().map(|row| read(table, row, &passes)).collect::<Result<_>>()?;
    Ok(Optimizers { passes, optimizers })
}

fn read(table: &Table, row: &OptimizerRow, known: &[Named]) -> Result<Optimizer> {
    let (name, location) = (row.name.get_ref().clone(), table.at(&row.name));
    names::check(&name).at(&location)?;
    if row.passes.is_empty() == row.layer.is_none() {
        return Err(location.error(format!("`{name}` needs either `passes` or a `layer`")));
    }
    for pass in &row.passes {
        names::find("pass", pass.get_ref(), known).at(&table.at(pass))?;
    }
    let passes = row.passes.iter().map(|pass| pass.get_ref().clone()).collect();
    Ok(Optimizer { name, passes, layer: choice(table, "layer", &row.layer, &LAYERS)? })
}
