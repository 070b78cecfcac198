//! Making an engine: choosing its backend, and planning its routes.

use std::sync::Arc;

use super::embed::Hosts;
use super::handover::Side;
use super::{Engine, HostFn, Hosted, Routes, built_in, policy, ssa_layer};
use crate::air::passes::{Budget, Settings, Stage};
use crate::air::{Module, Verified};
use crate::backend::{Backend, Image, Native, Options, Outlet, Translation};
use crate::catalog::Intrinsic;
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::dialect::{self, CIL, Dialect, NATIVE, Name, Security};
use crate::route::{Kind, Layer, Policy, Property, Registry, Request};
use crate::runtime::{Interrupt, Meter};
use crate::ssa;

/// Makes an [`Engine`].
#[must_use]
pub struct Builder {
    dialect: Arc<Dialect>,
    backend: Option<String>,
    options: Options,
    budget: Budget,
    meter: Meter,
    functions: Vec<HostFn>,
    backends: Vec<Arc<dyn Backend>>,
    registry: Registry<Settings>,
    /// The stages next to the backend, which can be checked only once that is chosen.
    closing: Vec<(Side, Stage)>,
}

crate::base::opaque_debug!(Builder);

impl Builder {
    pub(super) fn new(dialect: Dialect) -> Builder {
        let dialect = Arc::new(dialect);
        Builder {
            registry: built_in::registry(&dialect),
            dialect,
            backend: None,
            options: Options::default(),
            budget: Budget::default(),
            meter: Meter::new(u64::MAX),
            functions: Vec::new(),
            backends: built_in::backends(),
            closing: Vec::new(),
        }
    }

    /// Chooses the backend by name. The default is `native` where the dialect exposes it and the host has it.
    pub fn backend(self, name: &str) -> Builder {
        Builder { backend: Some(dialect::backend_name(name).to_owned()), ..self }
    }

    /// Sets how to compile.
    pub fn options(self, options: Options) -> Builder {
        Builder { options, ..self }
    }

    /// Compiles programs with these checks, for a meter or a store to use. It sets no limit of the engine's own.
    pub fn budget(mut self, budget: Budget) -> Builder {
        self.budget.fuel |= budget.fuel;
        self.budget.interrupt |= budget.interrupt;
        self
    }

    /// Compiles programs with checks of fuel and interrupts, and gives this much to each call that brings no limit.
    pub fn fuel(mut self, fuel: u64) -> Builder {
        (self.budget.fuel, self.meter.fuel) = (true, fuel);
        self
    }

    /// Compiles programs with interrupt checks, and has every call of them watch this handle.
    pub fn interrupt(mut self, interrupt: &Interrupt) -> Builder {
        (self.budget.interrupt, self.meter.interrupt) = (true, interrupt.clone());
        self
    }

    /// Lets formulas, rules, scripts and batches call a host function.
    pub fn function(mut self, function: HostFn) -> Builder {
        self.functions.push(function);
        self
    }

    /// The same for a function or type that is marked [`#[host]`](crate::host).
    pub fn host<T: Hosted>(self) -> Builder {
        T::functions().into_iter().fold(self, Builder::function)
    }

    /// Registers another backend, in place of any of its name.
    pub fn add_backend(mut self, backend: impl Backend + 'static) -> Builder {
        match self.backends.iter_mut().find(|known| known.name() == backend.name()) {
            Some(known) => *known = Arc::new(backend),
            None => self.backends.push(Arc::new(backend)),
        }
        self
    }

    /// Registers a converter, pass or verifier. A pass runs unless it is opt-in or the dialect disables it.
    pub fn add_stage(mut self, stage: Stage) -> Builder {
        self.registry.add_stage(stage);
        self
    }

    /// Registers a pass or verifier on what the backend takes: verified AIR, or SSA. It runs once, after all other
    /// passes and layers, whatever the dialect and the options say.
    pub fn before_backend(mut self, stage: Stage) -> Builder {
        self.closing.push((Side::Before, stage));
        self
    }

    /// The same on what the backend makes: a [`Translation`] or an [`Image`].
    pub fn after_backend(mut self, stage: Stage) -> Builder {
        self.closing.push((Side::After, stage));
        self
    }

    /// Registers a layer, which runs as the dialect's policy for it says.
    pub fn add_layer(mut self, layer: Layer) -> Builder {
        self.registry.add_layer(layer);
        self
    }

    /// Checks the dialect against what is registered, and plans a route for each kind of input.
    pub fn build(mut self) -> Result<Engine, Diagnostics> {
        for (_, stage) in &self.closing {
            self.registry.add_closing(stage.clone());
        }
        let mut optimizing = self.request().map_err(|errors| self.dialect.locate(errors))?;
        let backend = self.choose_backend()?;
        for (side, stage) in &self.closing {
            side.check(stage, &*backend)?;
        }
        self.registry.add_stage(policy::verifier(self.dialect.clone(), backend.clone()));
        self.registry.add_stage(policy::ssa_verifier(self.dialect.clone(), backend.clone()));
        let settings = |trusted| Settings {
            operations: policy::operations(&self.dialect, &*backend, trusted),
            limits: self.options.limits,
            jobs: self.options.jobs,
            trusted,
            passes: optimizing.passes.clone(),
        };
        let (safe, trusting) = (settings(false), settings(self.dialect.security() == Security::Trusted));
        self.options.scope = Some(ssa_layer::scope(&trusting));
        optimizing.given = self.offered_capabilities(&safe);

        let compiling = self.compiling(optimizing, &*backend)?;
        let routes = self.routes(&compiling, &*backend);
        let without_layers = Request { layers: Vec::new(), ..compiling };
        let after_backend = |kind| self.registry.plan(kind, kind, &without_layers);
        let translated = after_backend(Kind::of::<Translation>())?;
        let route = after_backend(Kind::of::<Image>())?;
        let outlet = Arc::new(Outlet { dialect: self.dialect.clone(), route, settings: trusting.clone() });

        // A host function called `log` must not become C's.
        let registered = self.functions.iter().map(HostFn::import_name).collect();
        self.options.c_library = self.options.c_library.map(|library| library.without(registered));
        self.options.meter = (self.budget != Budget::default()).then_some(self.meter);
        let (supported, hosts) = (backend.capabilities(), Hosts::new(self.functions)?);
        Ok(Engine {
            dialect: self.dialect,
            backend,
            options: self.options,
            safe,
            trusting,
            supported,
            routes,
            translated,
            outlet,
            hosts,
        })
    }

    /// What compiling asks of a route, given the passes and layers that the dialect wants.
    fn compiling(&mut self, mut optimizing: Request, backend: &dyn Backend) -> Result<Request, Diagnostic> {
        let mut unoptimized = Request { given: optimizing.given.clone(), closes: true, ..Request::default() };
        // It is registered only now, so that no dialect can disable it or put a pass before it.
        if let Some(stage) = self.budget.stage() {
            optimizing.passes.insert(0, stage.name());
            unoptimized.passes.insert(0, stage.name());
            self.registry.add_stage(stage);
        }
        // A pass that cannot run is the dialect's fault or the embedder's, so it is reported now, even at -O0.
        self.registry.plan(Kind::of::<Module>(), Kind::of::<Verified>(), &optimizing)?;
        if backend.takes_ssa() {
            self.registry.plan(Kind::of::<Module>(), Kind::of::<ssa::Module>(), &optimizing)?;
        }
        Ok(if self.options.optimize { optimizing } else { unoptimized })
    }

    /// Of the capabilities that some stage requires, those that the dialect declares or that name an allowed intrinsic.
    fn offered_capabilities(&self, safe: &Settings) -> Vec<Property> {
        let is_offered = |name| {
            self.dialect.capabilities.iter().any(|capability| capability.text == name)
                || Intrinsic::named(name).is_some_and(|intrinsic| safe.operations.has(intrinsic))
        };
        let required = self.registry.requirements();
        required.filter(|&it| capability_name(it).is_some_and(is_offered)).collect()
    }

    /// The routes from each kind of input.
    fn routes(&self, compiling: &Request, backend: &dyn Backend) -> Vec<Routes> {
        let checking = Request { given: compiling.given.clone(), ..Request::default() };
        // The route to SSA ends with the SSA passes, so it need not also take the layer that runs them.
        let mut to_ssa = compiling.clone();
        to_ssa.layers.retain(|(name, _)| name != dialect::SSA_LAYER);
        // The budget's checks are placed in AIR, so even SSA input goes by way of AIR to a backend.
        to_ssa.via = backend.takes_ssa().then(Kind::of::<Verified>);
        let routes = |from| Routes {
            from,
            check: self.registry.plan(from, Kind::of::<Verified>(), &checking),
            optimize: self.registry.plan(from, Kind::of::<Verified>(), compiling),
            ssa: self.registry.plan(from, Kind::of::<ssa::Module>(), &to_ssa),
        };
        self.registry.sources().map(routes).collect()
    }

    /// The passes and layers that the dialect asks for.
    fn request(&self) -> Result<Request, Vec<Diagnostic>> {
        let (dialect, registry, mut errors) = (&self.dialect, &self.registry, Vec::new());
        let mut check_names = |names: &[Name], what, known: &[&str]| {
            let unknown = names.iter().filter(|name| !known.contains(&&*name.text));
            errors.extend(unknown.map(|name| name.unknown(what, known.iter().copied())));
        };
        check_names(&dialect.backends, "backend", &self.backend_names());
        let capabilities = registry.requirements().filter_map(capability_name);
        // An intrinsic is a capability too, but a dialect cannot conjure one that the backend lacks.
        let capabilities = capabilities.filter(|&name| Intrinsic::named(name).is_none());
        let capabilities: Vec<_> = dialect::CAPABILITIES.into_iter().chain(capabilities).collect();
        check_names(&dialect.capabilities, "capability", &capabilities);
        // Only `prefer` may name a layer that is missing: a misspelt `off` would leave the real one on.
        for (name, policy) in &dialect.layers {
            if *policy != Policy::Prefer
                && let Err(error) = registry.check_layer(&name.text)
            {
                errors.push(error.at(name.span));
            }
        }
        let registered: Vec<_> = registry.passes().map(|pass| (pass.name(), !pass.is_opt_in())).collect();
        let passes = dialect.select_passes(&registered, &mut errors);
        let layers = dialect.layers.iter().map(|(name, policy)| (name.text.clone(), *policy)).collect();
        if errors.is_empty() {
            Ok(Request { passes, layers, closes: true, ..Request::default() })
        } else {
            Err(errors)
        }
    }

    /// The backends that may be named, whether or not this host has them.
    fn backend_names(&self) -> Vec<&'static str> {
        let registered = self.backends.iter().map(|backend| backend.name());
        let others = registered.filter(|name| ![NATIVE, CIL].contains(name));
        [NATIVE].into_iter().chain(others).chain([CIL]).collect()
    }

    fn choose_backend(&self) -> Result<Arc<dyn Backend>, Diagnostic> {
        let (dialect, known) = (&self.dialect, self.backend_names());
        let registered = self.backends.iter().map(|backend| backend.name());
        let default = registered.chain([NATIVE, CIL]).find(|name| dialect.exposes(name));
        let name = self.backend.as_deref().or(default).unwrap_or(NATIVE);
        if !known.contains(&name) {
            return Err(Name::new(name).unknown("backend", known));
        }
        if !dialect.exposes(name) {
            let exposed: Vec<_> = known.into_iter().filter(|name| dialect.exposes(name)).collect();
            let (dialect, exposed) = (dialect.name(), exposed.join(", "));
            let message = format!("dialect {dialect} does not expose the {name} backend, only: {exposed}");
            return Err(Diagnostic::new(Code::BackendNotExposed, message));
        }
        let backend = self.backends.iter().find(|backend| backend.name() == name).cloned();
        // Of the known backends, only these two can be missing.
        backend.ok_or_else(|| match name {
            CIL => Diagnostic::new(Code::Unsupported, "the cil backend needs Airloom's cargo feature `cil`"),
            _ => Native::unavailable(),
        })
    }
}

fn capability_name(property: Property) -> Option<&'static str> {
    match property {
        Property::Capability(name) => Some(name),
        Property::Fact(_) | Property::Analysis(_) => None,
    }
}
