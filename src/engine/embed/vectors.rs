//! Compiling a batch's second loop, which takes a vector of rows at a time.

#[cfg(all(test, jit_host))]
#[allow(unsafe_code)]
mod tests;

use super::batch::Vectors;
use super::linked::Linked;
use crate::air::passes::verify_output;
use crate::air::{FunctionId, Module};
use crate::backend::Options;
use crate::catalog::Type;
use crate::diag::{Code, Diagnostics};
use crate::engine::Engine;
use crate::ssa::VectorLoop;

impl Engine {
    /// The loop for `formula` on the widest vectors that the backend takes, if it can have one.
    pub(super) fn vectors(
        &self,
        module: &Module,
        formula: FunctionId,
    ) -> Result<Option<Vectors>, Diagnostics> {
        let (backend, single) = (self.backend(), Type::V128.bytes());
        let widest = backend.vector_bytes(&self.options);
        if widest == 0 || !self.options.optimize {
            return Ok(None);
        }
        let verified = verify_output("the entry point", module.clone(), &self.safe)?;
        let scalar = self.options.to_ssa(&verified, &self.supported);
        for bytes in [2 * single, single].into_iter().filter(|&bytes| bytes <= widest) {
            let Some(VectorLoop { module, function, lanes, step }) = scalar.vector_loop(formula, bytes)
            else {
                break;
            };
            let air = module.to_air()?;
            if !self.supported.covers(air.used()) {
                break;
            }
            // The optimizer's rules know only vectors of one size.
            let doubles_vectors = bytes > single;
            let options = Options { optimize: false, doubles_vectors, ..self.options.clone() };
            match Linked::compile(self, air, function, options, None) {
                Err(errors) if doubles_vectors && errors[0].code == Code::Unsupported => {}
                linked => return Ok(Some(Vectors { linked: linked?, lanes, step })),
            }
        }
        Ok(None)
    }
}
