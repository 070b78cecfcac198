//! Which passes a dialect runs, and in what order.

use rustc_hash::FxHashSet;

use super::directive::{Name, Relation, Rule};
use super::language::{LanguageModule, Modules};
use super::{Dialect, order};
use crate::diag::{Code, Diagnostic};
use crate::route::Policy;

include!(concat!(env!("OUT_DIR"), "/optimizers.rs"));

/// A row of `tables/optimizers.toml`: a name for some passes, or for a layer.
struct Optimizer {
    name: &'static str,
    passes: &'static [&'static str],
    layer: Option<&'static str>,
}

fn optimizer(name: &Name) -> Option<&'static Optimizer> {
    OPTIMIZERS.iter().find(|optimizer| optimizer.name == name.text)
}

/// The layer that `name` stands for, if it is such an optimizer.
pub(super) fn layer_of(name: &Name) -> Option<&'static str> {
    optimizer(name)?.layer
}

/// Whether `name` is the pass, or an optimizer that includes it.
fn covers(name: &Name, pass: &str) -> bool {
    name.text == pass || optimizer(name).is_some_and(|optimizer| optimizer.passes.contains(&pass))
}

impl Dialect {
    /// Chooses among `registered` passes, each given with whether it runs unasked, and orders them.
    pub(crate) fn select_passes(
        &self,
        registered: &[(&'static str, bool)],
        errors: &mut Vec<Diagnostic>,
    ) -> Vec<&'static str> {
        let optimizers = OPTIMIZERS.iter().map(|optimizer| optimizer.name);
        let known: Vec<&str> = optimizers.chain(registered.iter().map(|pass| pass.0)).collect();
        let unknown = self.switches.iter().filter(|(name, _)| !known.contains(&&*name.text));
        errors.extend(unknown.map(|(name, _)| name.unknown("optimizer", known.iter().copied())));

        let mut seen = FxHashSet::default();
        let chosen =
            registered.iter().filter(|&&(pass, unasked)| self.runs(pass, unasked) && seen.insert(pass));
        let passes: Vec<&str> = chosen.map(|pass| pass.0).collect();
        let mut edges = FxHashSet::default();
        for rule in &self.order {
            errors.extend(self.check_rule(rule, &known, &passes).err());
            let (earlier, later) = rule.earlier_and_later();
            // A pass that both names cover cannot come before itself, so it is left out.
            let only =
                |name, other| passes.iter().filter(move |pass| covers(name, pass) && !covers(other, pass));
            edges.extend(only(earlier, later).flat_map(|&a| only(later, earlier).map(move |&b| (a, b))));
        }
        order::sorted(&passes, &edges).unwrap_or_else(|pass| {
            let message = format!("the ordering directives put the pass `{pass}` in or after a cycle");
            let rule = self
                .order
                .iter()
                .flat_map(|rule| [&rule.first, &rule.second])
                .find(|name| covers(name, pass));
            errors.push(Diagnostic::new(Code::OrderCycle, message).at(rule.and_then(|name| name.span)));
            Vec::new()
        })
    }

    /// Checks an ordering directive against the `known` optimizers and the selected `passes`.
    fn check_rule(&self, rule: &Rule, known: &[&str], passes: &[&str]) -> Result<(), Diagnostic> {
        let Rule { first, relation, second } = rule;
        let is_selected = |name: &Name| match Modules::lookup(&name.text) {
            Ok(modules) => Ok(modules.without(self.modules) == Modules::NONE),
            Err(_) if known.contains(&&*name.text) => Ok(match layer_of(name) {
                Some(layer) => {
                    self.layers.iter().any(|(it, policy)| it.text == layer && *policy != Policy::Off)
                }
                None => passes.iter().any(|pass| covers(name, pass)),
            }),
            Err(_) => {
                let modules = LanguageModule::ALL.iter().map(|module| module.name());
                Err(name.unknown("module or optimizer", known.iter().copied().chain(modules)))
            }
        };
        let (has_first, has_second) = (is_selected(first)?, is_selected(second)?);
        if *relation == Relation::Requires && has_first && !has_second {
            let message = format!("`{}` requires `{}`, which is not selected", first.text, second.text);
            return Err(second.error(Code::Contradiction, message));
        }
        Ok(())
    }

    /// A switch on the pass itself decides. Otherwise it runs if any optimizer that includes it is enabled.
    fn runs(&self, pass: &str, unasked: bool) -> bool {
        let switches = self.switches.iter().filter(|(name, _)| covers(name, pass));
        switches.max_by_key(|(name, on)| (name.text == pass, *on)).map_or(unasked, |(_, on)| *on)
    }
}
