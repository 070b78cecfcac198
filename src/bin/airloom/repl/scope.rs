//! The variables and functions that a session keeps, and which of them a text depends on.
//!
//! An entry is compiled with only those, so that its cost does not grow with the session. A text counts as depending on
//! every word in it. That may take in too much, and never too little.

use std::collections::{BTreeMap, BTreeSet};

use airloom::front::wist::{HostInput, HostSignature};
use airloom::runtime::Value;

pub type Names<'a> = BTreeSet<&'a str>;

#[derive(Default)]
pub struct Scope {
    variables: BTreeMap<String, Variable>,
    functions: BTreeMap<String, Function>,
    /// For each word, the functions whose text has it.
    users: BTreeMap<String, BTreeSet<String>>,
}

pub struct Variable {
    pub input: HostInput,
    pub value: Value,
    /// How many variables there were before it.
    rank: usize,
}

pub struct Function {
    pub text: String,
    /// Stands in for it where a caller is only checked.
    pub signature: Option<HostSignature>,
}

/// All that could be a name in a text. Any two backticks may enclose one, since strings and comments can hold them too.
pub fn words(text: &str) -> Names<'_> {
    let plain = text.split(|c| !unicode_ident::is_xid_continue(c)).filter(|word| !word.is_empty());
    let quoted = text.split('`').skip(1).take(text.matches('`').count().saturating_sub(1));
    plain.chain(quoted).collect()
}

/// `names`, and all that `next` leads to from them.
fn closure<'a>(mut names: Names<'a>, next: impl Fn(&str) -> Names<'a>) -> Names<'a> {
    let mut pending = Vec::from_iter(names.iter().copied());
    while let Some(name) = pending.pop() {
        pending.extend(next(name).into_iter().filter(|name| names.insert(name)));
    }
    names
}

impl Scope {
    pub fn all_names(&self) -> Names<'_> {
        self.variables.keys().chain(self.functions.keys()).map(String::as_str).collect()
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name)
    }

    /// The variables of these names, oldest first.
    pub fn variables(&self, names: &Names) -> Vec<&Variable> {
        let mut found: Vec<_> = names.iter().filter_map(|name| self.variable(name)).collect();
        found.sort_by_key(|variable| variable.rank);
        found
    }

    pub fn inputs(&self, names: &Names) -> Vec<HostInput> {
        self.variables(names).into_iter().map(|variable| variable.input.clone()).collect()
    }

    pub fn functions<'a>(&'a self, names: &Names<'a>) -> impl Iterator<Item = (&'a str, &'a Function)> {
        names.iter().filter_map(|&name| Some((name, self.functions.get(name)?)))
    }

    /// These names, and all that their functions depend on.
    pub fn with_dependencies<'a>(&'a self, names: Names<'a>) -> Names<'a> {
        closure(names, |name| self.functions.get(name).map(|it| words(&it.text)).unwrap_or_default())
    }

    /// These names, and all functions that depend on them.
    pub fn with_users<'a>(&'a self, names: Names<'a>) -> Names<'a> {
        closure(names, |name| self.users.get(name).into_iter().flatten().map(String::as_str).collect())
    }

    pub fn set(&mut self, inputs: impl IntoIterator<Item = HostInput>, values: Vec<Value>) {
        for (input, value) in inputs.into_iter().zip(values) {
            let rank = self.variable(&input.name).map_or(self.variables.len(), |old| old.rank);
            self.variables.insert(input.name.clone(), Variable { input, value, rank });
        }
    }

    pub fn define(&mut self, functions: Vec<(String, Function)>) {
        for (name, function) in functions {
            if let Some(old) = self.functions.remove(&name) {
                for word in words(&old.text) {
                    self.users.entry(word.to_owned()).or_default().remove(&name);
                }
            }
            for word in words(&function.text) {
                self.users.entry(word.to_owned()).or_default().insert(name.clone());
            }
            self.functions.insert(name, function);
        }
    }
}
