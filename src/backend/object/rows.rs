//! What computes each intrinsic in a file, or why nothing can.

use super::{NAME, Target, features, runtime};
use crate::air::Inst;
use crate::backend::handover::unsupported;
use crate::catalog::{Capabilities, Intrinsic, OperandKind, Regions, Role};
use crate::codegen::Features;
use crate::diag::{Code, Diagnostic, Pos};

pub(super) const MEMORY: &str = "sandboxed memory";
pub(super) const TABLE: &str = "table";

/// The function that computes an intrinsic which selection has no instructions for.
pub(super) enum Helper {
    /// The export of [`runtime::operations`] that has its name.
    Runtime,
    C(&'static str),
}

/// The intrinsics, as one target sees them.
pub(super) struct Rows<'a> {
    pub target: &'a Target,
    pub features: Features,
    /// Those whose rows allow them in a file.
    pub offered: Capabilities,
    /// Those that have a rule for any operands, under these features.
    ruled: Capabilities,
}

impl<'a> Rows<'a> {
    pub fn new(target: &'a Target, features: Features) -> Rows<'a> {
        let mut ruled = Capabilities::default();
        for intrinsic in target.processor.isa().rules.with(features) {
            ruled.set(intrinsic, true);
        }
        Rows { target, features, offered: super::capabilities(), ruled }
    }

    /// Refuses an instruction that must not even get to selection.
    pub fn check_offered(&self, inst: &Inst) -> Result<(), Diagnostic> {
        let Some(intrinsic) = inst.intrinsic() else { return Ok(()) };
        if !self.offered.has(intrinsic) {
            return Err(unsupported(inst, NAME));
        }
        match context_state(intrinsic) {
            Some(lacking) => Err(needs_context(intrinsic.name(), lacking, inst.pos)),
            None => Ok(()),
        }
    }

    /// Whether selection needs no helper for it, whatever its operands are.
    pub fn is_selected(&self, intrinsic: Intrinsic) -> bool {
        let info = intrinsic.info();
        self.ruled.has(intrinsic)
            || matches!(
                info.role,
                Role::Get | Role::Set | Role::Tee | Role::Select | Role::Allocate | Role::VaStart
            )
            || matches!(info.operands, [OperandKind::Function | OperandKind::String | OperandKind::Tag])
    }

    /// `used_at` is where a refusal points.
    pub fn helper(&self, intrinsic: Intrinsic, used_at: Pos) -> Result<Helper, Diagnostic> {
        let name = intrinsic.name();
        if runtime::stands_in_for(name)? {
            return Ok(Helper::Runtime);
        }
        let mut hint = self.feature_hint(intrinsic);
        let message = match intrinsic.info().c_symbol {
            Some(symbol) if self.target.has_system_abi() => return Ok(Helper::C(symbol)),
            Some(symbol) => format!(
                "`{name}` needs `{symbol}` of the C library, which has another convention than this object"
            ),
            None => {
                hint.get_or_insert_with(|| {
                    "its row has neither a selection rule nor a `c_symbol`".to_owned()
                });
                format!("`{name}` cannot be compiled ahead of time")
            }
        };
        Err(Diagnostic::new(Code::AheadOfTime, message).at(used_at).hint(hint))
    }

    /// What a selection rule for the intrinsic needs, if the build lacks that.
    pub fn missing_features(&self, intrinsic: Intrinsic) -> Option<Features> {
        let rules = self.target.processor.isa().rules.all.iter();
        let rules = rules.filter(|rule| rule.root == intrinsic && rule.takes_any_operands);
        rules
            .map(|rule| rule.needs)
            .rfind(|&needs| Features::ALL.include(needs) && !self.features.include(needs))
    }

    /// How to get the intrinsic's selection rule, if it has one that needs a processor feature.
    fn feature_hint(&self, intrinsic: Intrinsic) -> Option<String> {
        let needed = features::spell(self.target.processor, self.missing_features(intrinsic)?);
        let remedy = if self.target.host_features {
            ", which this processor lacks".to_owned()
        } else {
            format!("; write `--features {needed}`")
        };
        Some(format!("its selection rule needs the processor feature `{needed}`{remedy}"))
    }
}

/// The state that the intrinsic touches and only an execution context holds.
pub(super) fn context_state(intrinsic: Intrinsic) -> Option<&'static str> {
    let effects = intrinsic.info().effects;
    let touched = effects.reads.with(effects.writes);
    let state = [(Regions::MEMORY, MEMORY), (Regions::TABLES, TABLE), (Regions::BUDGET, "budget")];
    // A row that may touch anything is judged by whether it has code.
    state.iter().find(|it| touched.overlaps(it.0) && touched != Regions::ALL).map(|it| it.1)
}

/// The refusal of state that only an execution context holds.
pub(super) fn needs_context(name: &str, lacking: &str, pos: Pos) -> Diagnostic {
    let message = format!("`{name}` cannot be compiled ahead of time, where there is no {lacking}");
    Diagnostic::new(Code::AheadOfTime, message).at(pos).hint("`run` can run it".to_owned())
}
