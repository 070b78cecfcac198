//! The planner.
//!
//! A route follows the shortest chain of converters; among equals, the one registered first. At each kind on
//! the way it runs that kind's verifiers, then its passes, each followed by the verifiers, then its layers.
//! The closing stages for its last kind come after all that.

use std::collections::VecDeque;

use super::run::Step;
use super::stage::Role;
use super::{Kind, Layer, Policy, Property, Route, Stage};
use crate::diag::{Code, Diagnostic, did_you_mean};

/// The stages and layers that routes are made of.
pub struct Registry<S> {
    stages: Vec<Stage<S>>,
    layers: Vec<Layer>,
    closing: Vec<Stage<S>>,
}

crate::base::opaque_debug!(Registry<S>);

/// What a route should do besides converting.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The passes to run, by name and in order. Each runs where the route reaches its kind.
    pub passes: Vec<&'static str>,
    /// The policy for each layer, by name. The others are off.
    pub layers: Vec<(String, Policy)>,
    /// What holds at the start.
    pub given: Vec<Property>,
    /// Whether the closing stages run.
    pub closes: bool,
    /// A kind to pass on the way.
    pub(crate) via: Option<Kind>,
}

impl<S> Default for Registry<S> {
    fn default() -> Self {
        Registry { stages: Vec::new(), layers: Vec::new(), closing: Vec::new() }
    }
}

impl<S> Registry<S> {
    /// Adds a stage.
    pub fn add_stage(&mut self, stage: Stage<S>) {
        self.stages.push(stage);
    }

    /// Adds a pass or verifier that runs once, at the very end of each route to its kind.
    pub fn add_closing(&mut self, stage: Stage<S>) {
        self.closing.push(stage);
    }

    /// Adds a layer.
    pub fn add_layer(&mut self, layer: Layer) {
        self.layers.push(layer);
    }

    /// The passes, in the order of their registration.
    pub(crate) fn passes(&self) -> impl Iterator<Item = &Stage<S>> {
        self.with_role(Role::Pass)
    }

    /// The kind that each converter takes.
    pub(crate) fn sources(&self) -> impl Iterator<Item = Kind> {
        self.with_role(Role::Converter).map(|converter| converter.input)
    }

    /// Everything that some stage requires.
    pub(crate) fn requirements(&self) -> impl Iterator<Item = Property> {
        self.stages.iter().chain(&self.closing).flat_map(|stage| &stage.declared.requires).copied()
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Stage<S>> {
        self.stages.iter().filter(move |stage| stage.role == role)
    }

    /// Refuses a name that no layer has.
    pub(crate) fn check_layer(&self, name: &str) -> Result<(), Diagnostic> {
        let names = || self.layers.iter().map(Layer::name);
        if names().any(|known| known == name) {
            return Ok(());
        }
        let message = format!("no layer called `{name}` is registered");
        Err(Diagnostic::new(Code::NoLayer, message).hint(did_you_mean(name, names())))
    }

    /// Finds the route from one kind to another, or says what stands in its way.
    pub fn plan(&self, from: Kind, to: Kind, request: &Request) -> Result<Route<S>, Diagnostic> {
        if let Some(name) = request.passes.iter().find(|&&name| self.passes().all(|pass| pass.name != name)) {
            return Err(Diagnostic::new(Code::UnknownName, format!("no pass called `{name}` is registered")));
        }
        let mut plan = Plan { registry: self, request, steps: Vec::new(), holding: request.given.clone() };
        for (name, policy) in &request.layers {
            if let Err(cause) = self.check_layer(name) {
                plan.skip(name, *policy, cause)?;
            }
        }
        plan.verify(from, None)?;
        plan.optimize(from)?;
        let via = request.via.unwrap_or(from);
        for converter in [self.path(from, via)?, self.path(via, to)?].concat() {
            plan.add(converter, None)?;
            plan.verify(converter.output, None)?;
            plan.optimize(converter.output)?;
        }
        for stage in self.closing.iter().filter(|stage| request.closes && stage.kind() == Some(to)) {
            match stage.role {
                Role::Pass => plan.add_verified(stage)?,
                _ => plan.add(stage, None)?,
            }
        }
        Ok(Route { from, to, steps: plan.steps })
    }

    /// The shortest chain of converters, by a breadth-first search.
    fn path(&self, from: Kind, to: Kind) -> Result<Vec<&Stage<S>>, Diagnostic> {
        let (mut seen, mut pending) = (vec![from], VecDeque::from([(from, Vec::new())]));
        while let Some((kind, path)) = pending.pop_front() {
            if kind == to {
                return Ok(path);
            }
            for converter in self.with_role(Role::Converter).filter(|converter| converter.input == kind) {
                if !seen.contains(&converter.output) {
                    seen.push(converter.output);
                    pending.push_back((converter.output, [&path[..], &[converter]].concat()));
                }
            }
        }
        Err(Diagnostic::new(Code::NoRoute, format!("no converters lead from {from} to {to}")))
    }
}

/// A route in the making, and what holds at its end.
struct Plan<'a, S> {
    registry: &'a Registry<S>,
    request: &'a Request,
    steps: Vec<Step<S>>,
    holding: Vec<Property>,
}

type Planned = Result<(), Diagnostic>;

impl<S> Plan<'_, S> {
    fn add(&mut self, stage: &Stage<S>, blamed: Option<&'static str>) -> Planned {
        stage.declared.apply(stage.name, &mut self.holding)?;
        self.steps.push(Step::Stage { stage: stage.clone(), blamed });
        Ok(())
    }

    /// `blamed` is the stage that is at fault if a verifier fails, where that is not the input.
    fn verify(&mut self, kind: Kind, blamed: Option<&'static str>) -> Planned {
        let mut verifiers = self.registry.with_role(Role::Verifier).filter(|verifier| verifier.input == kind);
        verifiers.try_for_each(|verifier| self.add(verifier, blamed))
    }

    fn add_verified(&mut self, stage: &Stage<S>) -> Planned {
        self.add(stage, None)?;
        self.verify(stage.output, Some(stage.name))
    }

    fn passes(&mut self, kind: Kind) -> Planned {
        for &name in &self.request.passes {
            for pass in self.registry.passes().filter(|pass| pass.name == name && pass.input == kind) {
                self.add_verified(pass)?;
            }
        }
        Ok(())
    }

    fn optimize(&mut self, kind: Kind) -> Planned {
        self.passes(kind)?;
        for layer in self.registry.layers.iter().filter(|layer| layer.host == kind) {
            let asked = self.request.layers.iter().find(|(name, _)| name == layer.name);
            if let Some(&(_, policy)) = asked
                && policy != Policy::Off
                && let Err(cause) = self.detour(*layer, policy)
            {
                self.skip(layer.name, policy, cause)?;
            }
        }
        Ok(())
    }

    fn convert(&mut self, from: Kind, to: Kind) -> Planned {
        self.registry.path(from, to)?.into_iter().try_for_each(|converter| self.add_verified(converter))
    }

    fn detour(&mut self, layer: Layer, policy: Policy) -> Planned {
        let mut inner = Plan { steps: Vec::new(), holding: self.holding.clone(), ..*self };
        inner.convert(layer.host, layer.inner)?;
        inner.passes(layer.inner)?;
        inner.convert(layer.inner, layer.host)?;
        // Later stages can rely only on what holds whether or not the layer is skipped.
        inner.holding.retain(|property| policy != Policy::Prefer || self.holding.contains(property));
        self.holding = inner.holding;
        self.steps.push(Step::Layer { layer, policy, steps: inner.steps });
        Ok(())
    }

    /// Goes on without a layer that cannot be taken, if its policy allows that.
    fn skip(&mut self, layer: &str, policy: Policy, cause: Diagnostic) -> Planned {
        if policy != Policy::Prefer {
            return Err(cause);
        }
        self.steps.push(Step::Warn(super::run::skipped(layer, &cause)));
        Ok(())
    }
}
