//! A batch's second loop, which takes a vector of rows at a time.

#[cfg(all(test, jit_host))]
mod tests;

use super::Linked;
use crate::air::passes::verify_output;
use crate::air::{FunctionId, Module};
use crate::backend::{self, Form, Options};
use crate::catalog::Type;
use crate::diag::{Code, Diagnostics};
use crate::engine::Engine;
use crate::ssa::VectorLoop;

#[derive(Clone)]
pub(super) struct Vectors {
    linked: Linked,
    /// The rows in one vector, and in one step of the loop.
    pub lanes: usize,
    pub step: usize,
}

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
            let options = Options {
                optimize: false,
                doubles_vectors: bytes > single,
                c_library: None,
                ..self.options.clone()
            };
            // SAFETY: its raw accesses reach only the rows that `Vectors::run` is given.
            match unsafe {
                backend::compile_supported(backend, Form::for_backend(air, backend, &options), &options, None)
            } {
                Err(errors) if options.doubles_vectors && errors[0].code == Code::Unsupported => {}
                program => {
                    let linked = Linked::new(program?, function, &self.hosts.surroundings)?;
                    return Ok(Some(Vectors { linked, lanes, step }));
                }
            }
        }
        Ok(None)
    }
}

impl Vectors {
    /// Does whole steps of these rows, up to one that needs the scalar loop. Gives the first row that is not done.
    ///
    /// # Safety
    /// `addresses` must list the formula's columns and then its results, each with at least `end` rows.
    pub unsafe fn run(&self, addresses: &[u64], start: usize, end: usize) -> usize {
        let arguments = (addresses.as_ptr() as i64, start as i64, end as i64);
        // SAFETY: these are the loop's parameters, and the caller's promise covers what it reaches.
        let reached = unsafe { self.linked.call_typed::<_, i64>(arguments, None) };
        // Its one trap is that of an exhausted stack, before it starts.
        reached.map_or(start, |row| row as usize)
    }
}
