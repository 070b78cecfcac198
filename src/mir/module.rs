//! Functions that users have built, and the names and data that they refer to.

use std::fmt;

use rustc_hash::FxHashSet;

use super::{Function, Listing, Operand, Symbol, Target};
use crate::air::Linkage;
use crate::air::text::names::{quoted, spelled};
use crate::base::{Flow, IdVec, ids};
use crate::diag::{Code, Diagnostic};

ids! {
    /// A function or data of a [`Module`].
    pub struct SymbolId;
}

/// A function that passed the verifier. It prints as text.
pub struct Verified {
    pub(crate) target: &'static Target,
    pub(crate) function: Function,
    pub(crate) flow: Flow,
}

crate::base::opaque_debug!(Verified);

impl fmt::Display for Verified {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Listing::new(self.target, &self.function, &self.flow, "_", &Symbol::numbered).fmt(out)
    }
}

impl Symbol {
    /// How a symbol is shown where its module is not at hand.
    pub(crate) fn numbered(self) -> String {
        if let Symbol::Declared(symbol) = self { format!("@{}", symbol.0) } else { format!("<{self:?}>") }
    }
}

pub(crate) enum Contents {
    Undefined,
    Code(Box<Verified>),
    /// Writable, and aligned to 16.
    Data(Vec<u8>),
}

pub(crate) struct Declared {
    pub name: String,
    pub linkage: Linkage,
    pub contents: Contents,
}

/// What goes into one object or executable. It prints as text.
#[derive(Default)]
pub struct Module {
    pub(crate) symbols: IdVec<SymbolId, Declared>,
    names: FxHashSet<String>,
}

crate::base::opaque_debug!(Module);

impl Module {
    /// An empty module.
    pub fn new() -> Module {
        Module::default()
    }

    /// Declares a name. Unless it is an import, it must be defined too.
    pub fn declare(&mut self, name: &str, linkage: Linkage) -> Result<SymbolId, Diagnostic> {
        if !self.names.insert(name.to_owned()) {
            return Err(Diagnostic::new(
                Code::DuplicateName,
                format!("`{}` is declared twice", spelled(name)),
            ));
        }
        Ok(self.symbols.add(Declared { name: name.to_owned(), linkage, contents: Contents::Undefined }))
    }

    /// Makes the symbol a function.
    pub fn define(&mut self, symbol: SymbolId, function: Verified) -> Result<(), Diagnostic> {
        let is_foreign = |operand: &Operand| matches!(*operand, Operand::Symbol(Symbol::Declared(used)) if self.symbols.get(used).is_none());
        if function.function.operands.items.iter().any(is_foreign) {
            return Err(Diagnostic::new(Code::UnknownName, "the function names a symbol of another module"));
        }
        self.fill(symbol, Contents::Code(Box::new(function)))
    }

    /// Makes the symbol writable data, aligned to 16.
    pub fn define_data(&mut self, symbol: SymbolId, bytes: impl Into<Vec<u8>>) -> Result<(), Diagnostic> {
        self.fill(symbol, Contents::Data(bytes.into()))
    }

    fn fill(&mut self, symbol: SymbolId, contents: Contents) -> Result<(), Diagnostic> {
        let message = match self.symbols.get(symbol) {
            None => "the symbol is another module's".to_owned(),
            Some(Declared { name, linkage: Linkage::Import, .. }) => {
                format!("`{}` is an import", spelled(name))
            }
            Some(Declared { contents: Contents::Undefined, .. }) => {
                self.symbols[symbol].contents = contents;
                return Ok(());
            }
            Some(Declared { name, .. }) => format!("`{}` is defined twice", spelled(name)),
        };
        Err(Diagnostic::new(Code::BadDeclaration, message))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name_of = |symbol| {
            if let Symbol::Declared(id) = symbol {
                spelled(&self.symbols[id].name)
            } else {
                symbol.numbered()
            }
        };
        for Declared { name, linkage, contents } in self.symbols.iter() {
            out.write_str(linkage.prefix())?;
            match contents {
                Contents::Undefined => writeln!(out, "{}", spelled(name)),
                Contents::Data(bytes) => writeln!(out, "data {} = {}", spelled(name), quoted(bytes)),
                Contents::Code(it) => {
                    Listing::new(it.target, &it.function, &it.flow, &spelled(name), &name_of).fmt(out)
                }
            }?;
        }
        Ok(())
    }
}
