//! What all the programs of one engine share.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;

use super::HostFn;
use crate::air::Declarations;
use crate::base::{lock, without_fork};
use crate::diag::{Code, Diagnostic};
use crate::front::wist::HostSignature;
use crate::runtime::Surroundings;

/// How many different sets of declarations an engine remembers, for later programs to share.
const MOST_REMEMBERED: usize = 16;

/// An engine's host functions, and what else its programs share.
pub(in crate::engine) struct Hosts {
    pub signatures: Vec<HostSignature>,
    /// The import names of those that are pure and trusted.
    pub(super) foldable: Vec<String>,
    pub(super) surroundings: Arc<Surroundings>,
    /// Most recently used first.
    declarations: Mutex<Vec<Arc<Declarations>>>,
}

impl Hosts {
    pub fn new(functions: Vec<HostFn>) -> Result<Hosts, Diagnostic> {
        let (mut signatures, mut foldable, mut imports) = (Vec::new(), Vec::new(), Vec::new());
        let mut names = FxHashSet::default();
        for HostFn { signature, function, trusted } in functions {
            let name = signature.import_name();
            if !names.insert(name.clone()) {
                let message = format!("the host function `{name}` is registered twice");
                return Err(Diagnostic::new(Code::DuplicateName, message));
            }
            if trusted && signature.pure {
                foldable.push(name.clone());
            }
            if let Some(function) = function {
                imports.push((name, function));
            }
            signatures.push(signature);
        }
        let surroundings = Arc::new(Surroundings::new(imports.into_iter()));
        Ok(Hosts { signatures, foldable, surroundings, declarations: Mutex::default() })
    }

    /// Declarations would be most of what a small program retains, and most small programs have equal ones.
    pub(super) fn share(&self, decls: &Declarations) -> Arc<Declarations> {
        without_fork(|| self.remember(decls))
    }

    fn remember(&self, decls: &Declarations) -> Arc<Declarations> {
        let Declarations { bindings, functions, signatures, strings, .. } = decls;
        let is_equal = |known: &Arc<Declarations>| {
            (&known.signatures, &known.functions, &known.bindings, &known.strings)
                == (signatures, functions, bindings, strings)
        };
        let mut recent = lock(&self.declarations);
        let shared = match recent.iter().position(is_equal) {
            Some(index) => recent.remove(index),
            None => {
                // The other parts are empty, or of no use once a program is compiled.
                let mut lean = Declarations::default();
                (lean.bindings, lean.functions) = (bindings.clone(), functions.clone());
                (lean.signatures, lean.strings) = (signatures.clone(), strings.clone());
                Arc::new(lean)
            }
        };
        recent.truncate(MOST_REMEMBERED - 1);
        recent.insert(0, shared.clone());
        shared
    }
}
