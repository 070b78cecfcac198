//! What a file for one processor can hold, for the page of what each backend supports.

use super::rows::{Helper, Rows, context_state};
use super::{Output, Processor, Target, features};
use crate::catalog::Intrinsic;
use crate::codegen::Features;
use crate::diag::Pos;

/// What a file needs to hold an operation.
pub(in crate::backend) enum Coverage {
    SelfContained,
    /// The C library, unless the build has these processor features.
    CLibrary {
        unless: Option<String>,
    },
    Features(String),
    Refused,
}

/// That of each built-in intrinsic, in their order.
pub(in crate::backend) fn of_intrinsics(processor: Processor) -> Vec<Coverage> {
    let target = Target { processor, ..Output::Executable.into() };
    let rows = Rows::new(&target, Features::default());
    Intrinsic::built_in().map(|intrinsic| of_intrinsic(&rows, intrinsic)).collect()
}

fn of_intrinsic(rows: &Rows, intrinsic: Intrinsic) -> Coverage {
    if !rows.offered.has(intrinsic) || context_state(intrinsic).is_some() {
        return Coverage::Refused;
    } else if rows.is_selected(intrinsic) {
        return Coverage::SelfContained;
    }
    let wanted =
        rows.missing_features(intrinsic).map(|missing| features::spell(rows.target.processor, missing));
    match rows.helper(intrinsic, Pos::NONE) {
        Ok(Helper::Runtime) => Coverage::SelfContained,
        Ok(Helper::C(_)) => Coverage::CLibrary { unless: wanted },
        Err(_) => wanted.map_or(Coverage::Refused, Coverage::Features),
    }
}

pub(in crate::backend) fn can_make(processor: Processor, output: Output) -> bool {
    Target { processor, ..output.into() }.check().is_ok()
}
