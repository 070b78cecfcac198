//! The optional processor features that a file may use.

use super::{Options, Processor, Target};
use crate::codegen::Features;
use crate::diag::{Code, Diagnostic, did_you_mean};

/// Those that the target asks for, with all that they bring.
pub(super) fn chosen(target: &Target, options: &Options) -> Result<Features, Diagnostic> {
    if !target.features.is_empty() && (target.host_features || options.baseline) {
        let rival = if target.host_features { "`host_features`" } else { "the option `baseline`" };
        return Err(Diagnostic::new(Code::Argument, format!("a list of `features` conflicts with {rival}")));
    }
    if target.host_features {
        return Ok(options.features(target.processor.isa()));
    }
    let mut all = Features::default();
    for name in &target.features {
        all.0 |= named(target.processor, name)?.0;
    }
    Ok(all)
}

fn named(processor: Processor, name: &str) -> Result<Features, Diagnostic> {
    let sets = processor.isa().target.feature_sets;
    if let Some(&(_, members)) = sets.iter().find(|set| set.0 == name) {
        return Ok(Features(members));
    }
    let known = Vec::from_iter(sets.iter().map(|set| set.0));
    let list = format!("it has {}", known.join(", "));
    let hint = match did_you_mean(name, known) {
        Some(suggestion) => format!("{suggestion} In all, {list}"),
        None => list,
    };
    Err(Diagnostic::new(Code::Argument, format!("the target {processor} has no feature `{name}`")).hint(hint))
}

/// The names of those in the set, as `--features` takes them.
pub(super) fn spell(processor: Processor, features: Features) -> String {
    let all = (0..).zip(processor.isa().target.features);
    let included = all.filter(|(index, _)| features.include(Features(1 << index)));
    Vec::from_iter(included.map(|(_, &name)| name)).join(",")
}
