//! AIR on a route: its artifact kinds, and the stages that read, verify and improve it.

mod budget;
mod flow;
mod identities;
mod peephole;

mod generated {
    include!(concat!(env!("OUT_DIR"), "/passes.rs"));
}

pub use budget::Budget;
use generated::Pass;

use super::{Body, Cfg, Module, Verified};
use crate::Limits;
use crate::base::parallel_map;
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::route::{self, Artifact, Property};

/// What every stage of a compilation may read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The operations that both the dialect and the backend have. A stage may produce no others.
    pub operations: Capabilities,
    /// The bounds on the input.
    pub limits: Limits,
    /// The number of threads. The result must not depend on it.
    pub jobs: usize,
    /// Whether raw pointers are allowed.
    pub trusted: bool,
    /// The passes that the dialect selects, in order.
    pub(crate) passes: Vec<&'static str>,
}

/// A stage of a compilation.
pub type Stage = route::Stage<Settings>;

/// The module holds only [`Settings::operations`].
pub const WITHIN_POLICY: Property = Property::Fact("within-policy");

/// Some path reaches every instruction.
pub const ALL_REACHABLE: Property = Property::Fact("all-reachable");

/// Each function's [`Cfg`], which the verifier makes.
const BLOCKS: Property = Property::Analysis("blocks");

/// AIR in its text form.
pub(crate) struct Text(pub Source);

impl Artifact for Text {
    const KIND: &str = "AIR text";
}

impl Artifact for Module {
    const KIND: &str = "AIR";

    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }
}

impl Artifact for Verified {
    const KIND: &str = "verified AIR";

    fn text(&self) -> Option<String> {
        self.module.text()
    }
}

/// The stages that belong to AIR.
pub(crate) fn stages() -> Vec<Stage> {
    let parse = Stage::converter("parse", |Text(source), run| {
        super::text::parse_within(&source, &run.settings.limits)
    });
    let verify = Stage::converter("verify", |module: Module, run| {
        let verified = module.verify_with(Some(&run.settings.limits), run.settings.jobs)?;
        run.warn(verified.warnings());
        Ok(verified)
    });
    [parse, verify].into_iter().chain(Pass::ALL.iter().copied().map(Pass::stage)).collect()
}

/// Improves one function with only the given operations, and says whether it changed anything.
type Rewrite = fn(&mut Body, &Cfg, &Capabilities) -> bool;

impl Pass {
    /// Its code, and what it declares of [`ALL_REACHABLE`].
    fn definition(self) -> (Rewrite, fn(Stage, Property) -> Stage) {
        match self {
            Pass::Constants => (peephole::constants, Stage::preserves),
            Pass::Identities => (identities::simplify, Stage::preserves),
            Pass::Locals => (peephole::locals, Stage::preserves),
            Pass::Booleans => (peephole::booleans, Stage::invalidates),
            Pass::Comparisons => (peephole::comparisons, Stage::preserves),
            Pass::Jumps => (flow::thread_jumps, Stage::invalidates),
            Pass::Unreachable => (flow::remove_unreachable, Stage::produces),
        }
    }

    fn stage(self) -> Stage {
        let (name, (rewrite, reachability)) = (self.name(), self.definition());
        let stage = Stage::pass(name, move |mut verified: Verified, run| {
            let Settings { operations, jobs, .. } = run.settings;
            let functions = verified.module.bodies.iter_mut().zip(verified.cfgs.iter());
            let changed =
                parallel_map(*jobs, functions, |(): &mut (), (body, cfg)| rewrite(body, cfg, operations));
            if changed.contains(&true) {
                verify_output(name, verified.module, run.settings)
            } else {
                Ok(verified)
            }
        });
        let stage =
            stage.requires(WITHIN_POLICY).preserves(WITHIN_POLICY).requires(BLOCKS).invalidates(BLOCKS);
        reachability(stage, ALL_REACHABLE).opt_in()
    }
}

/// Verifies what the stage called `stage` made. Limits are for users' input, and an error is the stage's fault.
pub fn verify_output(stage: &str, module: Module, settings: &Settings) -> Result<Verified, Diagnostics> {
    module.verify_with(None, settings.jobs).map_err(|errors| {
        let blame = |error: &Diagnostic| {
            Diagnostic::new(Code::Internal, format!("`{stage}` made invalid AIR: {}", error.message))
                .at(error.span)
        };
        errors.iter().filter(|error| !error.code.is_warning()).map(blame).collect::<Vec<_>>().into()
    })
}
