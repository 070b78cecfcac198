//! A program on its way into a file.

use std::sync::Arc;

use super::handover::{check_support, located};
use super::{Backend, Image, Options};
use crate::air::passes::Settings;
use crate::air::{BindingId, Declarations, Verified};
use crate::base::IdVec;
use crate::diag::{Code, Diagnostic, Diagnostics, Location, Pos, Source, did_you_mean};
use crate::dialect::Dialect;
use crate::route::{AnyArtifact, Kind, Report, Route};
use crate::runtime::Value;
use crate::ssa;

/// What a build keeps of its engine: which backends may write it, and the stages that follow them.
#[derive(Debug)]
pub(crate) struct Outlet {
    pub dialect: Arc<Dialect>,
    /// The stages that an [`Image`] goes through.
    pub route: Route<Settings>,
    pub settings: Settings,
}

/// A program that is ready to be compiled ahead of time. [`Engine::build`](crate::Engine::build) makes one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    pub(super) given: Arc<Verified>,
    pub(super) module: Verified,
    /// What the route ended in, for a backend that takes SSA.
    ssa: Option<ssa::Module>,
    pub(super) source: Option<Source>,
    pub(super) options: Options,
    pub(super) values: IdVec<BindingId, Option<Value>>,
    outlet: Arc<Outlet>,
}

impl Build {
    pub(crate) fn new(
        given: Verified,
        module: Verified,
        ssa: Option<ssa::Module>,
        source: Option<Source>,
        options: Options,
        outlet: Arc<Outlet>,
    ) -> Build {
        let values = module.module.decls.bindings.iter().map(|_| None).collect();
        Build { given: Arc::new(given), module, ssa, source, options, values, outlet }
    }

    /// What the program declares.
    pub fn declarations(&self) -> &Declarations {
        &self.module.module.decls
    }

    /// The program as AIR.
    pub fn module(&self) -> &Verified {
        &self.module
    }

    /// The program as its front end gave it, before any pass. What a backend decides from this is the same at every level
    /// of optimization.
    pub fn given(&self) -> &Verified {
        &self.given
    }

    /// The program as SSA, optimized unless the options say otherwise.
    pub fn ssa(&self) -> ssa::Module {
        self.ssa
            .clone()
            .unwrap_or_else(|| self.options.to_ssa(&self.module, &self.outlet.settings.operations))
    }

    /// The text that its positions refer to.
    pub fn source(&self) -> Option<&Source> {
        self.source.as_ref()
    }

    /// Where a trap at each position is reported: the place that `loc` gave it, or else its line and column in the
    /// [`source`](Self::source). The text is read only once, however many positions there are.
    pub fn locate(&self, positions: &[Pos]) -> Vec<Option<Location>> {
        let mut locations =
            Vec::from_iter(positions.iter().map(|&pos| self.declarations().location(pos).cloned()));
        let Some(source) = &self.source else { return locations };
        let mut in_text = Vec::new();
        for (index, pos) in positions.iter().enumerate() {
            if let Some(offset) = pos.offset().map(|offset| offset as usize)
                && offset <= source.text().len()
                && locations[index].is_none()
            {
                in_text.push((offset, index));
            }
        }
        in_text.sort_unstable();

        let file = Arc::<str>::from(source.name());
        let mut characters = source.text().char_indices().peekable();
        let (mut line, mut column) = (1, 1);
        for (offset, index) in in_text {
            while let Some((_, passed)) = characters.next_if(|&(at, _)| at < offset) {
                (line, column) = if passed == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            locations[index] = Some(Location { file: file.clone(), line, column });
        }
        locations
    }

    /// How to compile it.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What each binding has been [`set`](Self::set) to, in order.
    pub fn values(&self) -> &[Option<Value>] {
        &self.values
    }

    /// Gives a binding its first value. An executable needs one for each; an object leaves the others to C.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Result<Build, Diagnostics> {
        let (value, bindings) = (value.into(), &self.module.module.decls.bindings);
        let Some((id, binding)) = bindings.entries().find(|(_, binding)| binding.name == name) else {
            let error = Diagnostic::new(Code::Argument, format!("the program has no binding `{name}`"));
            return Err(error.hint(did_you_mean(name, bindings.iter().map(|it| &*it.name))).into());
        };
        let refuse =
            |cause: &str| Diagnostic::new(Code::Argument, format!("the binding `{name}` {cause}")).into();
        if matches!(value, Value::Func(Some(_)) | Value::Object(_)) {
            return Err(refuse("cannot hold what lives in this process"));
        }
        if value.ty() != binding.ty {
            return Err(refuse(&format!("has type {}, not {}", binding.ty, value.ty())));
        }
        self.values[id] = Some(value);
        Ok(self)
    }

    /// Has `backend` make a file of it, and takes that through the engine's stages for after the backend.
    pub fn write(self, backend: &dyn Backend) -> Result<Image, Diagnostics> {
        self.write_reporting(backend, &mut Report::default())
    }

    pub(crate) fn write_reporting(
        self,
        backend: &dyn Backend,
        report: &mut Report,
    ) -> Result<Image, Diagnostics> {
        let (name, source, outlet) = (backend.name(), self.source.clone(), self.outlet.clone());
        if !outlet.dialect.exposes(name) {
            let dialect = outlet.dialect.name();
            let message =
                format!("dialect {dialect} does not expose the {name} backend, which this build needs");
            return Err(Diagnostic::new(Code::BackendNotExposed, message).into());
        }
        let image = check_support(&self.module, name, &backend.capabilities())
            .and_then(|()| report.timed(name, Kind::of::<Verified>(), |_| backend.write(self)))
            .map_err(|error| located(error, source.as_ref()))?;
        outlet
            .route
            .run(AnyArtifact::new(image), &outlet.settings, report)
            .map_err(|it| it.in_source(&source))
    }
}
