//! The parts of Wist that a dialect selects: modules, groups and presets, all rows of `tables/wist.toml`.

use std::fmt;

use crate::diag::{Code, Diagnostic, did_you_mean};

include!(concat!(env!("OUT_DIR"), "/language.rs"));

struct ModuleInfo {
    spellings: &'static [&'static str],
    /// These are selected along with it.
    needs: Modules,
    /// It meets every need for these, and they are left out.
    replaces: Modules,
    /// It has the syntax of these as its own.
    brings: Modules,
}

impl LanguageModule {
    fn info(self) -> &'static ModuleInfo {
        &MODULES[self as usize]
    }

    /// The module with this name or other spelling.
    fn lookup(name: &str) -> Option<LanguageModule> {
        let is_named = |module: &Self| module.name() == name || module.info().spellings.contains(&name);
        Self::ALL.iter().copied().find(is_named)
    }
}

/// A set of language modules.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Modules(u64);

impl Modules {
    /// No module.
    pub(crate) const NONE: Modules = Modules(0);

    /// The module, or the members of the group, with this name. The error has no position yet.
    pub(crate) fn lookup(name: &str) -> Result<Modules, Diagnostic> {
        let group = || GROUPS.iter().find(|group| group.0 == name).map(|group| group.1);
        LanguageModule::lookup(name).map(Modules::from).or_else(group).ok_or_else(|| {
            let modules = LanguageModule::ALL.iter().map(|module| module.name());
            Diagnostic::new(Code::UnknownName, format!("there is no module or group `{name}`"))
                .hint(did_you_mean(name, modules.chain(GROUPS.iter().map(|group| group.0))))
        })
    }

    /// What a dialect selects: `used` without `excluded`, all that those need, and what they bring.
    pub(crate) fn resolve(used: Modules, excluded: Modules) -> Result<Modules, NeededModule> {
        let mut selected = used.without(excluded);
        loop {
            let met = selected.iter().fold(selected, |met, module| met.with(module.info().replaces));
            let unmet = |by: LanguageModule| Some((by.info().needs.without(met).iter().next()?, by));
            match selected.iter().find_map(unmet) {
                Some((needed, by)) if excluded.contains(needed) => return Err(NeededModule { needed, by }),
                Some((needed, _)) => selected = selected.with(needed),
                None => break,
            }
        }
        // What is brought is added only now: another module that needs it must still fail if it is excluded.
        let infos = selected.iter().map(LanguageModule::info);
        Ok(infos.fold(selected, |set, info| set.with(info.brings).without(info.replaces)))
    }

    /// Whether `module` is in the set.
    #[inline]
    pub fn contains(self, module: LanguageModule) -> bool {
        self.0 & Modules::from(module).0 != 0
    }

    /// The union.
    pub(crate) fn with(self, other: impl Into<Modules>) -> Modules {
        Modules(self.0 | other.into().0)
    }

    /// The difference.
    pub(crate) fn without(self, other: impl Into<Modules>) -> Modules {
        Modules(self.0 & !other.into().0)
    }

    /// Its members, in table order.
    pub fn iter(self) -> impl Iterator<Item = LanguageModule> {
        LanguageModule::ALL.iter().copied().filter(move |&module| self.contains(module))
    }
}

impl From<LanguageModule> for Modules {
    #[inline]
    fn from(module: LanguageModule) -> Modules {
        Modules(1 << module as u8)
    }
}

impl fmt::Debug for Modules {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// A dialect excludes a module that a selected one needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the module {needed} is excluded, but {by} needs it")]
pub(crate) struct NeededModule {
    /// The excluded module.
    pub needed: LanguageModule,
    /// The selected module that needs it.
    pub by: LanguageModule,
}

/// A dialect that is built in.
pub(crate) struct Preset {
    /// What `--dialect` calls it.
    pub name: &'static str,
    /// Its dialect file.
    pub text: &'static str,
}

impl Preset {
    /// Every preset, in table order.
    pub fn all() -> &'static [Preset] {
        PRESETS
    }
}

#[cfg(test)]
mod tests {
    use super::LanguageModule::*;
    use super::*;

    fn resolve(used: &[&str], excluded: &[&str]) -> Result<Vec<LanguageModule>, NeededModule> {
        let set = |names: &[&str]| {
            names.iter().fold(Modules::NONE, |set, name| set.with(Modules::lookup(name).unwrap()))
        };
        Modules::resolve(set(used), set(excluded)).map(|modules| modules.iter().collect())
    }

    #[test]
    fn needs_are_added_and_cannot_be_excluded() {
        assert_eq!(resolve(&["Variables"], &[]), Ok(vec![Whitespaces, Identifier, Variables]));
        assert_eq!(
            resolve(&["Variables"], &["Identifier"]),
            Err(NeededModule { needed: Identifier, by: Variables })
        );
        assert_eq!(resolve(&["ControlFlowCore"], &["Loops"]), Ok(vec![Whitespaces, Labels]));
    }

    #[test]
    fn native_types_take_the_place_of_numbers() {
        let typed = Ok(vec![Whitespaces, Scopes, NativeTypes, Arithmetic]);
        assert_eq!(resolve(&["NativeTypes"], &["Numbers"]), typed);
        assert_eq!(resolve(&["ArithmeticCore", "NativeTypes"], &[]), typed);
    }

    #[test]
    fn other_spellings_and_near_misses_are_known() {
        assert_eq!(Modules::lookup("CSharpInterop"), Ok(HostInterop.into()));
        assert_eq!(Modules::lookup("Lops").unwrap_err().hint.unwrap(), "did you mean `Loops`?");
    }
}
