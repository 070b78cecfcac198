//! What a backend implements, and what a later stage learns of its work.

use std::sync::Arc;

use super::{Build, Image, Options};
use crate::air::{Declarations, Verified};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic};
use crate::route::Artifact;
use crate::runtime::{Executable, Program};
use crate::ssa;

/// Something that runs programs, makes files of them, or both. It implements the methods for what it does.
///
/// All backends give the same results, binding writes and kinds of trap. They may differ only in the payloads
/// of NaNs and in the depth at which the stack runs out.
///
/// # Safety
/// `translate` and `translate_ssa` must return an executable of the very module that it is given.
pub unsafe trait Backend: Send + Sync {
    /// What users and tables call it.
    fn name(&self) -> &'static str;

    /// The operations that it supports, and the types that take more than one slot. By default it has none of those.
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_backend(self.name())
    }

    /// Whether programs reach it as SSA, after the dialect's passes on that, and not as AIR.
    fn takes_ssa(&self) -> bool {
        false
    }

    /// The size of the vectors that a batch should use: 0 where they gain nothing, 16, or 32 if it heeds
    /// [`Options::doubles_vectors`]. It may refuse a doubled loop as unsupported, and is then given one of 16 bytes.
    fn vector_bytes(&self, _options: &Options) -> u32 {
        0
    }

    /// Translates a module that uses only those operations. Call [`compile`](super::compile), which checks that.
    fn translate(&self, _module: Verified, _options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Err(cannot(self.name(), "run a program"))
    }

    /// The same, for a backend that takes SSA.
    fn translate_ssa(
        &self,
        _module: ssa::Module,
        _options: &Options,
    ) -> Result<Box<dyn Executable>, Diagnostic> {
        Err(cannot(self.name(), "run a program"))
    }

    /// Makes a file of a program that uses only those operations. Call [`Build::write`], which checks that.
    fn write(&self, _build: Build) -> Result<Image, Diagnostic> {
        Err(cannot(self.name(), "make a file"))
    }
}

fn cannot(backend: &str, what: &str) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, format!("the {backend} backend cannot {what}"))
}

/// What a stage after the backend learns of a program that will run in this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// The backend that made it.
    pub backend: &'static str,
    /// What it declares.
    pub declarations: Arc<Declarations>,
    /// The size of its generated code.
    pub code_bytes: usize,
}

impl Translation {
    pub(crate) fn of(backend: &'static str, program: &Program) -> Translation {
        Translation { backend, declarations: program.0.decls.clone(), code_bytes: program.code_bytes() }
    }
}

impl Artifact for Translation {
    const KIND: &str = "a translation";
}
