//! Which intrinsics a dialect allows.

use rustc_hash::FxHashSet;

use super::Dialect;
use crate::catalog::{Capabilities, Intrinsic, Regions, Role};

#[derive(Clone, Debug, Default)]
pub(super) struct IntrinsicPolicy {
    /// Empty for all.
    pub allowed: FxHashSet<Intrinsic>,
    pub forbidden: FxHashSet<Intrinsic>,
}

impl Dialect {
    /// Whether `allow` and `forbid` let programs use the intrinsic. Raw ones need trust besides.
    pub fn allows(&self, intrinsic: Intrinsic) -> bool {
        let (IntrinsicPolicy { allowed, forbidden }, info) = (&self.intrinsics, intrinsic.info());
        // These compute nothing, and hardly a program runs without them.
        let is_plumbing =
            matches!(info.role, Role::Get | Role::Set | Role::Tee) || info.effects.writes == Regions::BUDGET;
        !forbidden.contains(&intrinsic) && (allowed.is_empty() || is_plumbing || allowed.contains(&intrinsic))
    }

    /// Removes the intrinsics that it does not allow.
    pub(crate) fn narrow(&self, operations: &mut Capabilities) {
        for intrinsic in Intrinsic::all().filter(|&it| !self.allows(it)) {
            operations.set(intrinsic, false);
        }
    }
}
