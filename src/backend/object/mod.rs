//! Output ahead of time: ELF and COFF objects, and static executables. It works on any host.
//!
//! ```
//! use airloom::backend::object::{Abi, Format, Output};
//! use airloom::engine::{Engine, Input};
//!
//! let input = Input::air("export fn one() -> i32 {\n push i32 1\n}".into());
//! let image = Engine::default().build(input)?.link(Output::Object(Format::Elf, Abi::SysV))?;
//! assert!(image.bytes().starts_with(b"\x7fELF"));
//! # Ok::<(), airloom::diag::Diagnostics>(())
//! ```

mod annex;
mod executable;
mod from_mir;
mod image;
mod initialize;
mod lines;
mod linker;
mod program;
mod relocatable;
mod runtime;
mod save;
mod stack_maps;
mod unit;
mod unwind;

pub use image::Image;
use unit::{Content, ItemId, Scope, Unit};

use super::returns_twice::check_returns_once;
use super::target::ISA;
use super::{Options, located};
use crate::air::{BindingId, Declarations, Linkage, Verified};
use crate::base::IdVec;
use crate::diag::{Code, Diagnostic, Diagnostics, Pos, Source, did_you_mean};
use crate::mir;
use crate::runtime::Value;

/// What the `backends` of a row call this one.
const NAME: &str = "object";

const DEFAULT_PREFIX: &str = "airloom";

/// What to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A static executable for x86-64 Linux, which needs no linker and no C library.
    Executable,
    /// An object file for a linker, with the convention by which it and C call each other.
    Object(Format, Abi),
}

/// The format of an object file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// ELF, as on Linux.
    Elf,
    /// COFF, as on Windows.
    Coff,
}

/// A calling convention of C on x86-64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// System V, as on Linux.
    SysV,
    /// Microsoft's, as on Windows.
    Win64,
}

/// What to make, and how. An [`Output`] becomes one with the defaults.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The kind of file.
    pub output: Output,
    /// The import or export `void name(int kind, int source_offset)` that traps call. It must not return.
    pub trap_handler: Option<String>,
    /// Whether an object lists where each call keeps the `ref` values that live across it.
    pub stack_maps: bool,
    /// How the symbols start that the program does not name itself, such as `airloom_program`.
    pub prefix: String,
    /// Whether the code may use this processor's optional features. Without them, it runs on every x86-64.
    pub host_features: bool,
}

impl From<Output> for Target {
    fn from(output: Output) -> Target {
        Target {
            output,
            trap_handler: None,
            stack_maps: false,
            prefix: DEFAULT_PREFIX.to_owned(),
            host_features: false,
        }
    }
}

impl Target {
    fn is_executable(&self) -> bool {
        self.output == Output::Executable
    }

    /// Whether the C library of the format's system has the code's convention.
    fn has_system_abi(&self) -> bool {
        !matches!(
            self.output,
            Output::Object(Format::Elf, Abi::Win64) | Output::Object(Format::Coff, Abi::SysV)
        )
    }

    /// A prefix is for objects that are linked together, and COFF's linkers refuse a second weak definition.
    fn has_weak_main(&self) -> bool {
        self.prefix == DEFAULT_PREFIX || !matches!(self.output, Output::Object(Format::Coff, _))
    }

    fn abi(&self) -> mir::AbiId {
        let target = ISA.target();
        match self.output {
            Output::Executable | Output::Object(_, Abi::SysV) => target.host_abi,
            Output::Object(_, Abi::Win64) => {
                target.abi_named("win64").expect("the target has Microsoft's convention")
            }
        }
    }

    fn options(&self, base: &Options) -> Options {
        Options {
            baseline: base.baseline || !self.host_features,
            stack_maps: self.stack_maps,
            ..base.clone()
        }
    }

    /// Nothing is linked to an executable, so its exports are local.
    fn scope(&self, linkage: Linkage) -> Scope {
        if linkage == Linkage::Private || self.is_executable() { Scope::Local } else { Scope::Global }
    }

    fn import(&self, unit: &mut Unit, name: &str, pos: Pos) -> Result<ItemId, Diagnostic> {
        if self.is_executable() {
            return Err(needs_linker(format!("a static executable cannot import `{name}`"), "C").at(pos));
        }
        check_returns_once(name, pos)?;
        unit.add(name, Scope::Global, Content::Undefined, pos)
    }
}

fn needs_linker(message: String, with: &str) -> Diagnostic {
    Diagnostic::new(Code::AheadOfTime, message)
        .hint(format!("build an object with `--object`, and link it with {with}"))
}

/// A program that is ready to be compiled ahead of time. [`Engine::build`](crate::Engine::build) makes one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    module: Verified,
    source: Option<Source>,
    options: Options,
    values: IdVec<BindingId, Option<Value>>,
}

impl Build {
    pub(crate) fn new(module: Verified, options: &Options, source: Option<Source>) -> Build {
        Build {
            values: module.module.decls.bindings.iter().map(|_| None).collect(),
            options: options.clone(),
            module,
            source,
        }
    }

    /// What the program declares.
    pub fn declarations(&self) -> &Declarations {
        &self.module.module.decls
    }

    /// Gives a binding its first value. An executable needs one for each; an object leaves the others to C.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Result<Build, Diagnostics> {
        let (value, bindings) = (value.into(), &self.module.module.decls.bindings);
        let Some((id, binding)) = bindings.entries().find(|(_, binding)| binding.name == name) else {
            let error = Diagnostic::new(Code::Argument, format!("the program has no binding `{name}`"));
            return Err(error.hint(did_you_mean(name, bindings.iter().map(|it| &*it.name))).into());
        };
        let cause = match value {
            Value::Func(Some(_)) | Value::Object(_) => "cannot hold what lives in this process".to_owned(),
            _ if value.ty() != binding.ty => format!("has type {}, not {}", binding.ty, value.ty()),
            _ => {
                self.values[id] = Some(value);
                return Ok(self);
            }
        };
        Err(Diagnostic::new(Code::Argument, format!("the binding `{name}` {cause}")).into())
    }

    /// Compiles the program. The same input gives the same bytes.
    pub fn link(self, target: impl Into<Target>) -> Result<Image, Diagnostics> {
        let (source, target) = (self.source.clone(), target.into());
        let image = program::link(self, &target).and_then(|unit| Image::of(unit, &target));
        image.map_err(|error| located(error, source.as_ref()))
    }
}

/// Makes a file of a module of machine instructions. An executable calls `_start` with the address of the argument
/// count that Linux gave it, and exits with the `int` that this returns.
pub fn link_mir(module: &mir::Module, target: impl Into<Target>) -> Result<Image, Diagnostics> {
    let target = target.into();
    Ok(Image::of(from_mir::link(module, &target)?, &target)?)
}
