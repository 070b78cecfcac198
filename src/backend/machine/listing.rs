//! A module's MIR or machine code as text, and the names that it gives to symbols.

use super::{Compilation, Stages};
use crate::air::Declarations;
use crate::air::text::print::Printer;
use crate::diag::Diagnostic;
use crate::mir::{Listing, Symbol};

/// What a listing shows of each function.
#[derive(Clone, Copy)]
pub(in crate::backend) enum Shown {
    /// Its MIR before register allocation.
    Mir,
    Assembly,
}

/// What listings call a symbol. `printer` is that of `decls`.
pub(in crate::backend) fn name(decls: &Declarations, printer: &Printer, symbol: Symbol) -> String {
    match symbol {
        Symbol::Function(function) if decls.main == Some(function) => "<program>".to_owned(),
        Symbol::Function(function) => printer.function(function).to_owned(),
        Symbol::CEntry(function) => format!("<{} from C>", printer.function(function)),
        Symbol::Handler(intrinsic) => format!("<{}>", intrinsic.name()),
        Symbol::CallImport | Symbol::TryCallImport => "<import>".to_owned(),
        Symbol::NewException => "<exn.new>".to_owned(),
        Symbol::ExceptionValues => "<exn.values>".to_owned(),
        Symbol::FindThreadGlobals => "<thread globals>".to_owned(),
        Symbol::Callback => "<callback>".to_owned(),
        Symbol::Unwind => "<unwind>".to_owned(),
        Symbol::CallForeign => "<foreign>".to_owned(),
        other => other.numbered(),
    }
}

impl Compilation<'_> {
    pub fn listing(&self, shown: Shown) -> Result<String, Diagnostic> {
        let (mut stages, mut text, decls) = (Stages::default(), String::new(), self.environment.decls);
        let printer = Printer::new(decls);
        let name_of = |symbol| match symbol {
            Symbol::CEntry(function) if self.environment.is_c_import(function) => {
                printer.function(function).to_owned()
            }
            _ => name(decls, &printer, symbol),
        };
        let thunks = self.environment.units().filter(|unit| matches!(unit, Symbol::CEntry(_)));
        for unit in printer.defined().map(Symbol::Function).chain(thunks) {
            self.make_mir(&mut stages, unit)?;
            let name = name_of(unit);
            text += &match shown {
                Shown::Mir => {
                    Listing::new(self.target(), &stages.mir, &stages.flow, &name, &name_of).to_string()
                }
                Shown::Assembly => {
                    let code = self.make_code(&mut stages, unit)?;
                    format!("{name}:\n{}", (self.environment.isa.disassemble)(&code, &name_of))
                }
            };
        }
        Ok(text)
    }
}
