//! The embedding API. An [`Engine`] compiles under a [`Dialect`]: Wist to a [`Formula`], [`Rule`], [`Script`] or
//! [`Batch`], and any [`Input`] to a [`Program`](crate::runtime::Program), which runs in a store.
//!
//! ```
//! use airloom::diag::Source;
//! use airloom::engine::{Engine, Input};
//! use airloom::runtime::{Store, Value};
//!
//! let engine = Engine::new(Default::default())?;
//! let program = engine.compile(Input::air(Source::new("double", "extern x: i32\nextern.get x\ndup\ni32.add")))?;
//! let mut store = Store::new();
//! let instance = store.instantiate(&program, |_, _| None)?;
//! assert_eq!(store.run(instance, &mut [Value::I32(21)])?, Some(Value::I32(42)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod built_in;
#[allow(unsafe_code)]
mod compile;
mod embed;
mod handover;
mod input;
mod policy;
mod ssa_layer;
#[cfg(feature = "wasm")]
mod wasm;
#[cfg(feature = "wasm")]
pub mod wast;
mod wist;

use std::sync::Arc;

pub use builder::Builder;
#[cfg(feature = "json")]
pub use embed::json;
pub use embed::{
    Argument, Arguments, Batch, BatchError, Bindings, Callable, Formula, HostFn, Hosted, Outcome, Output,
    Parameter, Readable, Row, Rule, Scalar, Script, Summary, Writable, columns,
};
#[doc(hidden)]
pub use embed::{Field, FieldOf, InPlace, Loan, record_cell};
pub use input::Input;

use crate::air::Verified;
use crate::air::passes::Settings;
use crate::backend::{Backend, Options, Outlet};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::dialect::Dialect;
#[doc(hidden)]
pub use crate::front::wist::data::{Cell, Members};
use crate::route::{AnyArtifact, Artifact, Kind, Report, Route};
use crate::ssa;

/// A dialect, a backend and the routes between them. Make it once, and share it between threads.
pub struct Engine {
    dialect: Arc<Dialect>,
    backend: Arc<dyn Backend>,
    options: Options,
    /// Settings without raw pointers, whatever the dialect says.
    safe: Settings,
    /// Settings with raw pointers if the dialect is trusted.
    trusting: Settings,
    /// What the backend had when the engine was built.
    supported: Capabilities,
    routes: Vec<Routes>,
    /// The stages that see what the backend has made to run here.
    translated: Route<Settings>,
    outlet: Arc<Outlet>,
    hosts: embed::Hosts,
}

crate::base::opaque_debug!(Engine);

type Planned = Result<Route<Settings>, Diagnostic>;

/// The routes from one kind of input. One that cannot be planned is an error only when it is needed.
struct Routes {
    from: Kind,
    /// To verified AIR, with no pass.
    check: Planned,
    /// To verified AIR, with the passes and layers.
    optimize: Planned,
    ssa: Planned,
}

/// The whole language, on the default backend.
impl Default for Engine {
    fn default() -> Engine {
        Engine::new(Dialect::default()).expect("the default dialect runs on every host")
    }
}

impl Engine {
    /// An engine with the dialect's default backend and the default options.
    pub fn new(dialect: Dialect) -> Result<Engine, Diagnostics> {
        Engine::builder(dialect).build()
    }

    /// Starts an engine with other choices.
    pub fn builder(dialect: Dialect) -> Builder {
        Builder::new(dialect)
    }

    /// Its dialect.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// The backend that it compiles for.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// How it compiles.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The engine's entry points, with warnings and the time of each stage added to `report`.
    pub fn reporting<'a>(&'a self, report: &'a mut Report) -> Reporting<'a> {
        Reporting { engine: self, report }
    }

    /// As [`Reporting::check`], without the report.
    pub fn check(&self, input: impl Into<Input>) -> Result<Verified, Diagnostics> {
        self.reporting(&mut Report::default()).check(input)
    }

    /// As [`Reporting::optimize`], without the report.
    pub fn optimize(&self, input: impl Into<Input>) -> Result<Verified, Diagnostics> {
        self.reporting(&mut Report::default()).optimize(input)
    }
}

/// An engine, and the report that it adds to.
pub struct Reporting<'a> {
    engine: &'a Engine,
    report: &'a mut Report,
}

crate::base::opaque_debug!(Reporting<'a>);

impl<'a> Reporting<'a> {
    /// As [`Engine::options`].
    pub fn options(&self) -> &'a Options {
        self.engine.options()
    }

    /// Takes the input to AIR that is valid and that the dialect and backend allow. No pass runs.
    pub fn check(&mut self, input: impl Into<Input>) -> Result<Verified, Diagnostics> {
        self.follow(input.into(), |routes| &routes.check, &self.engine.trusting)
    }

    /// Checks the input and runs the dialect's passes and layers. A backend that takes AIR would get the result.
    pub fn optimize(&mut self, input: impl Into<Input>) -> Result<Verified, Diagnostics> {
        self.follow(input.into(), |routes| &routes.optimize, &self.engine.trusting)
    }

    /// Takes the input to SSA, after the dialect's passes on AIR and on SSA.
    pub fn ssa(&mut self, input: impl Into<Input>) -> Result<ssa::Module, Diagnostics> {
        self.follow(input.into(), |routes| &routes.ssa, &self.engine.trusting)
    }

    fn follow<Out: Artifact>(
        &mut self,
        input: Input,
        pick: fn(&Routes) -> &Planned,
        settings: &Settings,
    ) -> Result<Out, Diagnostics> {
        self.follow_watched(input, pick, settings, &mut |_| {})
    }

    fn follow_watched<Out: Artifact>(
        &mut self,
        input: Input,
        pick: fn(&Routes) -> &Planned,
        settings: &Settings,
        watch: &mut dyn FnMut(&AnyArtifact),
    ) -> Result<Out, Diagnostics> {
        let (kind, Input { artifact, source }) = (input.artifact.kind(), input);
        let Some(routes) = self.engine.routes.iter().find(|routes| routes.from == kind) else {
            return Err(Diagnostic::new(Code::NoRoute, format!("no converter takes {kind}")).into());
        };
        let route = pick(routes).as_ref().map_err(Diagnostic::clone)?;
        route.run_watched(artifact, settings, self.report, watch).map_err(|errors| errors.in_source(&source))
    }
}
