//! The checked model of all tables. Everything that can be derived from rows is derived here, once.

pub mod cil;
mod effects;
pub mod eval;
pub mod examples;
mod expansion_flow;
pub mod family;
mod fast_paths;
pub mod interpreter;
pub mod intrinsic_rows;
pub mod intrinsics;
mod lanewise;
pub mod language;
mod lists;
pub mod matcher;
pub mod names;
mod opcode_examples;
mod opcode_rows;
pub mod opcodes;
pub mod operands;
pub mod optimizers;
mod pattern;
mod reach;
pub mod rewrites;
pub mod roles;
mod signature;
pub mod ssa;
pub mod target;
pub mod tree;
pub mod types;
pub mod wasm;
pub mod wist;

use lists::{product, split_list};

use crate::error::Result;
use crate::table::Tables;

pub struct Model {
    /// The text of the table that [`types::Type::all`] comes from.
    pub types_text: String,
    pub traps: Vec<names::Named>,
    pub diagnostics: Vec<names::Diagnostic>,
    pub language: language::Language,
    pub optimizers: optimizers::Optimizers,
    pub wist: wist::Wist,
    pub ssa: ssa::Ssa,
    pub interpreter: interpreter::Interpreter,
    pub intrinsics: Vec<intrinsics::Intrinsic>,
    pub keywords: Vec<names::Named>,
    pub opcodes: Vec<opcodes::Opcode>,
    pub rewrites: rewrites::Rewrites,
    pub targets: Vec<target::Target>,
    pub wasm: Vec<wasm::Operator>,
    pub cil: cil::Cil,
}

impl Model {
    pub fn load(tables: &Tables) -> Result<Model> {
        let types_table = tables.file("types.toml")?;
        types::load(types_table)?;
        let traps = names::traps(tables.file("traps.toml")?)?;
        let diagnostics = names::diagnostics(tables.folder("diagnostics"))?;
        let ssa = ssa::load(tables.file("ssa.toml")?)?;
        let intrinsics = intrinsic_rows::load(tables.folder("intrinsics"))?;
        intrinsic_rows::check_names(&intrinsics, &traps, &ssa.regions)?;
        ssa.check_no_intrinsic_clashes(&intrinsics)?;
        let interpreter = interpreter::load(tables.file("interpreter.toml")?, &intrinsics)?;
        let (keywords, opcodes) = opcode_rows::load(tables.file("opcodes.toml")?, &intrinsics, &traps)?;
        let wist_table = tables.file("wist.toml")?;
        let wist_rows = wist_table.parse()?;
        let language = language::load(wist_table, &wist_rows)?;
        let optimizers = optimizers::load(tables.file("optimizers.toml")?, &language)?;
        let wist = wist::load(wist_table, &wist_rows, &language, &intrinsics, &traps)?;
        let wasm = wasm::load(tables.file("wasm.toml")?, &intrinsics, &opcodes)?;
        let rewrites = rewrites::load(tables.folder("rewrites"), &intrinsics)?;
        let targets = target::FOLDERS.map(|folder| target::Target::load(tables, folder, &intrinsics, &traps));
        let targets = targets.into_iter().collect::<Result<_>>()?;
        let air = cil::Air { intrinsics: &intrinsics, opcodes: &opcodes, traps: &traps };
        let cil = cil::load(tables.folder(cil::NAME), air)?;
        tables.check_all_used()?;
        Ok(Model {
            types_text: types_table.text().to_owned(),
            targets,
            wasm,
            cil,
            traps,
            diagnostics,
            language,
            optimizers,
            wist,
            ssa,
            interpreter,
            intrinsics,
            keywords,
            opcodes,
            rewrites,
        })
    }
}
