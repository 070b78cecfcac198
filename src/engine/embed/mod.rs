//! Wist for application developers: text is compiled once, and then called like a Rust function.
//!
//! Every way to call takes the same steps:
//!
//! 1. [`draft`] lowers the text and takes it along the engine's route, which ends with the policy check.
//! 2. [`fold`] makes the calls of host functions whose arguments are constants.
//! 3. [`entry`] writes the raw code by which the program reaches the host's values.
//! 4. [`linked`] has the backend compile it, and makes the calls.
//!
//! `values`, `host` and `layout` say how Rust types look to generated code. Each other file that allows unsafe code
//! both compiles a program and calls it, so that it alone has to keep the two in agreement.

mod access;
#[allow(unsafe_code)]
mod batch;
pub mod columns;
mod draft;
mod entry;
mod fold;
#[allow(unsafe_code)]
mod formula;
mod handles;
#[allow(unsafe_code)]
mod host;
#[cfg(feature = "json")]
pub mod json;
#[allow(unsafe_code)]
mod layout;
#[allow(unsafe_code)]
mod linked;
#[allow(unsafe_code)]
mod rule;
#[allow(unsafe_code)]
mod script;
mod shared;
#[allow(unsafe_code)]
mod values;
mod vectors;

pub use batch::{Batch, BatchError};
pub use draft::Summary;
use draft::{Draft, Wanted};
pub use formula::Formula;
pub use host::{Callable, HostFn, Hosted, Outcome, Parameter};
pub use layout::{Bindings, Field, FieldOf, InPlace, Readable, Writable, record_cell};
pub use rule::Rule;
pub use script::Script;
pub(super) use shared::Hosts;
pub use values::{Argument, Arguments, Loan, Output, Row, Scalar};

use super::Engine;
use crate::diag::{Diagnostics, Source};
use crate::front::wist::HostInput;

impl Engine {
    /// As [`Engine::draft`], for a program that will run.
    fn prepare(&self, source: Source, inputs: &[HostInput], wanted: Wanted) -> Result<Draft, Diagnostics> {
        let mut draft = self.draft(source, inputs, wanted)?;
        self.resolve_calls(&mut draft);
        Ok(draft)
    }

    /// Replaces the calls that need not be made at run time: those that fold, and those of accessors.
    fn resolve_calls(&self, draft: &mut Draft) {
        if self.options.optimize && !self.hosts.foldable.is_empty() {
            fold::host_calls(&mut draft.module, &self.hosts);
        }
        if !draft.accessors.is_empty() {
            draft.inline_accessors();
        }
    }
}
