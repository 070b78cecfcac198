//! The ids of intrinsics, built in or registered, and the ways to find one.

use std::fmt;

use rustc_hash::FxHashMap;

use super::rows::{buffer, example};
use super::{
    Access, Constant, Effects, FastPath, FastStep, IntrinsicInfo, Lanewise, OperandKind, Orders, Regions,
    Relation, Role, Term, TrapKind, Type, TypeSpec, eval, outside,
};
use crate::base::Lazy;

include!(concat!(env!("OUT_DIR"), "/intrinsics.rs"));

/// An operation with a fixed signature. Built-in ones are constants of this type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Intrinsic(pub(crate) u16);

impl Intrinsic {
    /// What instructions that are not intrinsics hold in its place.
    pub(crate) const NONE: Intrinsic = Intrinsic(u16::MAX);

    /// The id of the first intrinsic that another crate registers.
    pub(super) const FIRST_OUTSIDE: usize = BUILT_IN.len();

    /// The intrinsics of Airloom's own tables.
    pub fn built_in() -> impl Iterator<Item = Intrinsic> + Clone {
        (0..BUILT_IN.len() as u16).map(Intrinsic)
    }

    /// The built-in intrinsics, then those that other crates have registered in this process.
    pub fn all() -> impl Iterator<Item = Intrinsic> + Clone {
        (0..(BUILT_IN.len() + outside::count()) as u16).map(Intrinsic)
    }

    /// The load of a `ty` that touches memory so. The sign counts only where it widens.
    pub(crate) fn load(ty: Type, access: Access) -> Option<Intrinsic> {
        let widens = u32::from(access.bytes) < ty.bytes();
        Intrinsic::built_in().find(|it| {
            let Role::Load(own) = it.info().role else { return false };
            let signed = if widens { access.signed } else { own.signed };
            own == Access { signed, ..access } && it.info().results == [TypeSpec::Fixed(ty)]
        })
    }

    /// The store of a `ty` that touches memory so.
    pub(crate) fn store(ty: Type, access: Access) -> Option<Intrinsic> {
        Intrinsic::built_in().find(|it| {
            matches!(it.info().role, Role::Store(own) if own == Access { signed: own.signed, ..access })
                && it.info().params[1] == TypeSpec::Fixed(ty)
        })
    }

    /// The intrinsic of this name.
    pub fn named(name: &str) -> Option<Intrinsic> {
        static BY_NAME: Lazy<FxHashMap<&str, Intrinsic>> =
            Lazy::new(|| Intrinsic::built_in().map(|intrinsic| (intrinsic.name(), intrinsic)).collect());
        let registered = || Intrinsic::all().skip(BUILT_IN.len()).find(|intrinsic| intrinsic.name() == name);
        BY_NAME.get(name).copied().or_else(registered)
    }

    /// Its descriptor.
    #[inline]
    pub fn info(self) -> &'static IntrinsicInfo {
        BUILT_IN.get(self.0 as usize).unwrap_or_else(|| outside::info(self))
    }

    /// Its spelling.
    pub fn name(self) -> &'static str {
        self.info().name
    }
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Intrinsic::NONE { "none" } else { self.name() })
    }
}
