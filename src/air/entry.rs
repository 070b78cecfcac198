//! Where a module starts when it runs as a process.

use super::{DataItem, Declarations, FunctionId, Inst, Linkage, Module, Symbol};
use crate::catalog::{OperandKind, Type};
use crate::diag::{Code, Diagnostic};

/// The export that is a process's entry.
pub(crate) const PROCESS_ENTRY: &str = "main";

impl Module {
    /// Notes that top-level code may lead to the export `main`, before a pass can inline the call that shows it.
    pub(super) fn note_use_of_main(&mut self) {
        if self.decls.main.is_none() {
            return;
        }
        let Some(main) = self.decls.exported_main() else { return };
        let names_it = |inst: &Inst| match inst.operand_kinds() {
            [OperandKind::Callee | OperandKind::Function] => inst.imm.id::<FunctionId>() == main,
            [OperandKind::Symbol] => inst.imm.symbol() == Symbol::Function(main),
            _ => false,
        };
        let holds_it = |item: &DataItem| match *item {
            DataItem::Func(function) | DataItem::Address(Symbol::Function(function), _) => function == main,
            _ => false,
        };
        let is_in_data = self.decls.data.iter().flat_map(|data| &data.items).any(holds_it);
        if is_in_data
            || self.bodies.entries().any(|(user, body)| user != main && body.code.iter().any(names_it))
        {
            self.decls_mut().runs_main_itself = true;
        }
    }
}

impl Declarations {
    fn exported_main(&self) -> Option<FunctionId> {
        if self.is_from_wasm {
            return None;
        }
        let (main, ..) = self
            .functions()
            .find(|&(_, name, linkage)| name == PROCESS_ENTRY && linkage == Linkage::Export)?;
        Some(main)
    }

    /// The exported `main`, which `airloom run` and an executable call in place of a top-level program. It takes nothing
    /// or C's `argc` and `argv`, and returns the exit status or nothing. It is an error if `main` could not be called
    /// so, or if there is top-level code that leaves it unused. Top-level code that calls it stays the program.
    pub fn entry(&self) -> Result<Option<FunctionId>, Diagnostic> {
        let Some(main) = self.exported_main().filter(|_| !self.runs_main_itself && !self.is_command()) else {
            return Ok(None);
        };
        let refuse = |message: String, hint: &str| {
            Err(Diagnostic::new(Code::Link, message).at(self.functions[main].pos).hint(hint.to_owned()))
        };
        let signature = self.signature_of(main);
        match (&signature.params[..], &signature.results[..]) {
            _ if self.main.is_some() => refuse(
                "the program has two entries: its top-level code, and the export `main`".to_owned(),
                "call `main` from the top-level code, move that code into `main`, or make `main` private",
            ),
            ([] | [Type::I32, Type::Ptr], [] | [Type::I32]) if !signature.variadic => Ok(Some(main)),
            _ => refuse(
                format!("`main` is the program's entry, and cannot have the signature {signature}"),
                "write `main() -> i32` or `main(argc: i32, argv: ptr) -> i32`; the result is the exit status",
            ),
        }
    }
}
