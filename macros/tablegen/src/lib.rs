//! Turns Airloom's TOML tables into Rust code and reference pages.
//!
//! Rows pass through three steps: `schema` reads them as written, `model` checks them and derives what
//! follows from them, and each file in `generate` writes one output from that model.
//!
//! It serves the build script of `airloom` and the macros of `airloom-macros`, and is not for other crates to call.

mod error;
mod generate;
mod literal;
mod model;
mod schema;
mod table;

use std::path::Path;

pub use error::Error;
pub use generate::Output;

/// Checks every table under `directory` and returns the files to generate from them.
pub fn generate(directory: &Path) -> Result<Vec<Output>, Error> {
    Ok(generate::all(&model::Model::load(&table::Tables::open(directory)?)?))
}

/// Checks the intrinsics table of another crate, which messages will call `name`, and returns its code.
/// `types` is the text of `tables/types.toml`.
pub fn outside_table(path: &Path, name: &str, types: &str) -> Result<proc_macro2::TokenStream, Error> {
    model::types::load(&table::Table::new("tables/types.toml", types))?;
    Ok(generate::outside::table(&model::intrinsic_rows::load_outside(&table::Table::open(path, name)?)?))
}
