//! From directives to a dialect: unknown names and contradictions.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::directive::{Directive, Name};
use super::language::Modules;
use super::optimizers::layer_of;
use super::policy::IntrinsicPolicy;
use super::{Dialect, Security, UNSAFE_INTEROP, backend_name, order};
use crate::catalog::Intrinsic;
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::route::Policy;

/// What the directives say about each of some names, in order and once each.
struct Choices<T> {
    list: Vec<(Name, T)>,
    chosen: FxHashMap<String, T>,
    /// Ends the message about a name that is given two values.
    conflict: &'static str,
}

impl<T: Copy + PartialEq> Choices<T> {
    fn new(conflict: &'static str) -> Self {
        Choices { list: Vec::new(), chosen: FxHashMap::default(), conflict }
    }

    fn set(&mut self, name: Name, value: T, errors: &mut Vec<Diagnostic>) {
        match self.chosen.entry(name.text.clone()) {
            Entry::Vacant(entry) => self.list.push((name, *entry.insert(value))),
            Entry::Occupied(entry) if *entry.get() == value => {}
            Entry::Occupied(_) => {
                errors.push(name.error(Code::Contradiction, format!("`{}` {}", name.text, self.conflict)))
            }
        }
    }
}

/// `errors` holds those that were found in the directives' text.
pub(super) fn resolve(
    name: String,
    directives: Vec<Directive>,
    mut errors: Vec<Diagnostic>,
) -> Result<Dialect, Diagnostics> {
    let mut switches = Choices::new("is both enabled and disabled");
    let mut intrinsics = Choices::new("is both allowed and forbidden");
    let mut layers = Choices::new("is given two policies");
    let mut levels = Choices::new("is both restricted and trusted");
    let (mut backends, mut capabilities, mut rules) = (Vec::new(), Vec::new(), Vec::new());
    let (mut used, mut excluded) = (Vec::new(), Vec::new());
    for directive in directives {
        match directive {
            Directive::Use(name) => used.push(name),
            Directive::Exclude(name) => excluded.push(name),
            Directive::Backend(name) => {
                backends.push(Name { text: backend_name(&name.text).to_owned(), ..name })
            }
            Directive::Enable(name) => switches.set(name, true, &mut errors),
            Directive::Disable(name) => switches.set(name, false, &mut errors),
            Directive::Allow(name) => intrinsics.set(name, true, &mut errors),
            Directive::Forbid(name) => intrinsics.set(name, false, &mut errors),
            Directive::Capability(name) => capabilities.push(name),
            Directive::Layer(name, policy) => layers.set(name, policy, &mut errors),
            Directive::Security(level, span) => {
                levels.set(Name { text: "security".to_owned(), span }, level, &mut errors)
            }
            Directive::Order(rule) => rules.push(rule),
        }
    }
    let security = levels.list.first().map_or(Security::default(), |level| level.1);
    let interop = capabilities.iter().filter(|name| name.text == UNSAFE_INTEROP);
    errors.extend(interop.filter_map(|name| needs_trust(name, security)));
    errors.extend(switches.list.iter().filter_map(|switch| switch_layer(switch, &mut layers.list).err()));
    errors.extend(order::check_cycles(&rules).err());
    let dialect = Dialect {
        name,
        source: None,
        modules: select_modules(&used, &excluded, &mut errors),
        security,
        intrinsics: intrinsic_policy(&intrinsics.list, security, &mut errors),
        switches: switches.list,
        order: rules,
        backends,
        layers: layers.list,
        capabilities,
    };
    if errors.is_empty() { Ok(dialect) } else { Err(errors.into()) }
}

fn select_modules(used: &[Name], excluded: &[Name], errors: &mut Vec<Diagnostic>) -> Modules {
    let mut union = |names: &[Name]| {
        let mut all = Modules::NONE;
        for name in names {
            match Modules::lookup(&name.text) {
                Ok(modules) => all = all.with(modules),
                Err(error) => errors.push(error.at(name.span)),
            }
        }
        all
    };
    Modules::resolve(union(used), union(excluded)).unwrap_or_else(|conflict| {
        let is_it = |name: &&Name| Modules::lookup(&name.text).is_ok_and(|it| it.contains(conflict.needed));
        let error = Diagnostic::new(Code::Contradiction, conflict.to_string())
            .at(excluded.iter().find(is_it).and_then(|name| name.span))
            .hint(format!("exclude {} too, or keep {}", conflict.by, conflict.needed));
        errors.push(error);
        Modules::NONE
    })
}

fn needs_trust(name: &Name, security: Security) -> Option<Diagnostic> {
    let message = format!("`{}` needs `security trusted`", name.text);
    (security != Security::Trusted).then(|| name.error(Code::Untrusted, message))
}

/// Applies `enable` or `disable` of an optimizer that stands for a layer. A `layer` directive may refine it.
fn switch_layer((switch, on): &(Name, bool), layers: &mut Vec<(Name, Policy)>) -> Result<(), Diagnostic> {
    let Some(layer) = layer_of(switch) else { return Ok(()) };
    match layers.iter().find(|(name, _)| name.text == layer) {
        Some((name, policy)) if *on == (*policy == Policy::Off) => {
            let verb = if *on { "enable" } else { "disable" };
            let message = format!("this policy contradicts `{verb} {}`", switch.text);
            return Err(name.error(Code::Contradiction, message));
        }
        None if *on => layers.push((Name { text: layer.to_owned(), span: switch.span }, Policy::Require)),
        _ => {}
    }
    Ok(())
}

fn intrinsic_policy(
    choices: &[(Name, bool)],
    security: Security,
    errors: &mut Vec<Diagnostic>,
) -> IntrinsicPolicy {
    let mut policy = IntrinsicPolicy::default();
    for (name, is_allowed) in choices {
        let Some(intrinsic) = Intrinsic::named(&name.text) else {
            errors.push(name.unknown("intrinsic", Intrinsic::all().map(Intrinsic::name)));
            continue;
        };
        if *is_allowed && intrinsic.info().raw {
            errors.extend(needs_trust(name, security));
        }
        let list = if *is_allowed { &mut policy.allowed } else { &mut policy.forbidden };
        list.insert(intrinsic);
    }
    policy
}
