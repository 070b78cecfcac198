//! SSA on a route: as a layer between AIR and AIR, as an input, and as something to look at.

use super::Input;
use crate::air::passes::{Settings, Stage};
use crate::air::{self, Verified};
use crate::catalog::Intrinsic;
use crate::diag::{Diagnostics, Source};
use crate::dialect::SSA_LAYER;
use crate::route::{Artifact, Layer, Registry, Run};
use crate::ssa::opt::{Pass, Scope};
use crate::ssa::{self, Module};

struct Text(Source);

impl Artifact for Text {
    const KIND: &str = "SSA text";
}

impl Input {
    /// SSA text. The optimizer runs on it whether or not the dialect enables the SSA layer.
    pub fn ssa(source: Source) -> Input {
        Input::new(Text(source.clone()), Some(source))
    }
}

/// The converters leave it to the route to verify SSA, which it does after every stage that makes any.
pub(super) fn register(registry: &mut Registry<Settings>) {
    registry.add_layer(Layer::new::<Verified, Module>(SSA_LAYER));
    registry.add_stage(Stage::converter("parse", parse));
    registry.add_stage(Stage::converter("to-ssa", |air: Verified, run| {
        Ok(Module::convert(&air, run.settings.jobs))
    }));
    let verify = Stage::verifier("verify", |module: &Module, run| module.verify_with(run.settings.jobs));
    registry.add_stage(verify);
    for pass in ssa::opt::PASSES.iter() {
        registry.add_stage(stage(pass));
    }
    registry.add_stage(Stage::converter("to-air", |module: Module, run| to_air(&module, run.settings)));
}

fn stage(pass: &'static Pass) -> Stage {
    let stage = Stage::pass(pass.name, |mut module: Module, run| {
        module.apply(pass, &scope(run.settings), run.settings.jobs);
        Ok(module)
    });
    if pass.is_for_machine() {
        // It runs in the native backend, and here only has a place in the order.
        return stage.preserves_all();
    }
    let stage = pass.requires.properties().fold(stage, Stage::requires);
    let stage = pass.produces.without(pass.invalidates()).properties().fold(stage, Stage::produces);
    let stage = pass.preserves.properties().fold(stage, Stage::preserves);
    pass.invalidates().properties().fold(stage, Stage::invalidates)
}

pub(super) fn scope(settings: &Settings) -> Scope {
    Scope::with_passes(settings.operations.clone(), &settings.passes).within(&settings.limits)
}

pub(super) fn to_air(module: &Module, settings: &Settings) -> Result<Verified, Diagnostics> {
    module.convert_back(settings.operations.has(Intrinsic::LOCAL_TEE), settings.jobs)
}

fn parse(Text(source): Text, run: &mut Run<Settings>) -> Result<Module, Diagnostics> {
    let limits = &run.settings.limits;
    let module = ssa::parse_within(&source, limits)?;
    air::check_declarations(&module.decls, Some(limits))?;
    for (function, declared) in module.functions.iter().zip(module.decls.functions.iter()) {
        let locals = module.decls.signatures[declared.signature].params.len() + function.locals.len();
        air::check_slots(&function.slots, Some(limits)).map_err(|error| error.at(declared.pos))?;
        limits.check_locals(locals).map_err(|error| error.at(declared.pos))?;
    }
    Ok(module)
}
