//! Changing the code that a module already has.

use super::passes::{Settings, Stage, verify_output};
use super::{Attribute, BodyBuilder, FunctionId, Inst, Module, Verified};
use crate::catalog::Intrinsic;
use crate::diag::{Diagnostic, Diagnostics};
use crate::route::Run;

impl Module {
    /// A pass that changes the module in place. The verifier checks the result, and then the policy does.
    pub fn pass(
        name: &'static str,
        change: impl Fn(&mut Module, &mut Run<Settings>) -> Result<(), Diagnostics> + Send + Sync + 'static,
    ) -> Stage {
        Stage::pass(name, move |verified: Verified, run| {
            let mut module = verified.into_module();
            change(&mut module, run)?;
            verify_output(name, module, run.settings)
        })
    }

    /// Gives each function that has code new code. `write` gets the module as it was, the function, and a builder
    /// that has the function's locals, slots and labels but no instructions.
    ///
    /// A function for which it appends nothing keeps its code. If it fails, the module stays as it was.
    pub fn rewrite(
        &mut self,
        mut write: impl FnMut(&Module, FunctionId, &mut BodyBuilder) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostics> {
        let mut draft = self.clone();
        for function in self.bodies.ids().filter(|&function| !self.decls.is_import(function)) {
            let code = std::mem::take(&mut draft.bodies[function].code);
            write(self, function, &mut draft.body(function))?;
            if draft.bodies[function].code.is_empty() {
                draft.bodies[function].code = code;
            }
        }
        *self = draft;
        Ok(())
    }
}

impl BodyBuilder<'_> {
    /// Appends instructions of this function's earlier code. They keep their positions.
    pub fn keep(&mut self, code: &[Inst]) -> &mut Self {
        self.body.code.extend(code);
        self
    }

    /// Applies any intrinsic, with the attributes that its row lists.
    pub fn apply(&mut self, intrinsic: Intrinsic, attributes: &[Attribute]) -> Result<&mut Self, Diagnostic> {
        let kinds = intrinsic.info().operands;
        let imm = Attribute::pack(intrinsic.name(), kinds, attributes, |text| self.intern(text))?;
        Ok(self.append(Inst { imm, ..intrinsic.into() }))
    }
}
