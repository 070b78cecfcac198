//! The WebAssembly front end: version 2.0 with tail calls, extended constants and exceptions, lowered to AIR that
//! needs no trust.
//!
//! Functions, tables, globals and segments keep their indices. What Wasm does on instantiation (setting globals,
//! copying active segments, calling the start function) becomes the module's top-level program.

mod assembly;
mod environment;
mod error;
mod exceptions;
mod function;
mod initial;
mod names;
mod sections;
mod text;
mod visitor;
pub mod wasi;
mod width;

pub(crate) use assembly::{encode, tokens};
pub(crate) use sections::FEATURES;
pub use text::{assemble, lower_text};

use crate::Limits;
use crate::air::{self, COMMAND_ENTRY, FunctionId, GlobalId, Linkage, TableId, TagId};
use crate::diag::Diagnostic;
use crate::runtime::{Instance, Item, Store};

/// A lowered module, with what AIR does not keep of its interface.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WasmModule {
    /// The code and declarations. Run its top-level program once, to initialize an instance.
    pub module: air::Module,
    /// The imports, in order.
    pub imports: Vec<Import>,
    /// The exports, in order. Several may name one entity, and that may be an import.
    pub exports: Vec<Export>,
}

/// Something that a module declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entity {
    /// A function.
    Function(FunctionId),
    /// A table.
    Table(TableId),
    /// The memory.
    Memory,
    /// A global that never changes. AIR's globals all can, so whoever links modules keeps the kinds apart.
    Constant(GlobalId),
    /// A mutable global.
    Variable(GlobalId),
    /// A tag.
    Tag(TagId),
}

/// An import.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The first of its two names.
    pub module: String,
    /// The second.
    pub name: String,
    /// What [`Store::instantiate`] asks for: `module.name`, with `#` and a number after it if that is taken.
    pub air_name: String,
    /// What it declares.
    pub entity: Entity,
}

/// An export.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// Its name.
    pub name: String,
    /// What it names.
    pub entity: Entity,
}

/// Validates a binary module and lowers it, on up to `jobs` threads. The result does not depend on `jobs`.
pub fn lower(bytes: &[u8], limits: &Limits, jobs: usize) -> Result<WasmModule, Diagnostic> {
    limits.check_source(bytes.len())?;
    sections::lower(bytes, limits, jobs).map_err(error::at_byte)
}

impl WasmModule {
    /// Makes the top-level program end by calling the export `_start`, which is how a WASI command runs.
    /// Returns whether there is such a function, with no parameters.
    pub fn call_start(&mut self) -> bool {
        let start = self.exports.iter().find(|export| export.name == COMMAND_ENTRY);
        let Some(&Export { entity: Entity::Function(start), .. }) = start else { return false };
        let signature = self.module.decls.signature_of(start).clone();
        if !signature.params.is_empty() {
            return false;
        }
        // In AIR a function has one name, which is that of its import or first export.
        if self.module.decls.functions[start].name != COMMAND_ENTRY {
            let alias = self.module.function(COMMAND_ENTRY, signature, Linkage::Export);
            self.module.body(alias).call(start);
        }
        self.module.main().call(start);
        true
    }
}

impl Entity {
    /// What it stands for in an instance of its module.
    pub fn item(self, store: &Store, instance: Instance) -> Option<Item> {
        match self {
            Entity::Function(function) => store.function_of(instance, function).map(Item::Func),
            Entity::Table(table) => store.table_of(instance, table).map(Item::Table),
            Entity::Memory => store.memory_of(instance).map(Item::Memory),
            Entity::Tag(tag) => store.tag_of(instance, tag).map(Item::Tag),
            Entity::Constant(global) | Entity::Variable(global) => {
                store.global_of(instance, global).map(Item::Global)
            }
        }
    }
}
