//! What each name means at one point of a body.
//!
//! Parentheses do not limit a variable. Only a `=>` does: its parameter and its `let`s end with it.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Scope<'a, T> {
    meanings: FxHashMap<&'a str, T>,
    /// For each open `=>`, the names that it has declared, each with what it meant before.
    hidden: Vec<Vec<(&'a str, Option<T>)>>,
}

impl<'a, T> Scope<'a, T> {
    pub fn get(&self, name: &str) -> Option<&T> {
        self.meanings.get(name)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.meanings.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.meanings.keys().copied()
    }

    /// Gives a name its meaning, up to the end of the innermost `=>`, if one is open.
    pub fn declare(&mut self, name: &'a str, meaning: T) {
        let before = self.meanings.insert(name, meaning);
        if let Some(hidden) = self.hidden.last_mut() {
            hidden.push((name, before));
        }
    }

    /// Changes what a name means, for as long as its declaration lasts.
    #[cfg(feature = "json")]
    pub fn update(&mut self, name: &'a str, meaning: T) {
        self.meanings.insert(name, meaning);
    }

    pub fn open(&mut self) {
        self.hidden.push(Vec::new());
    }

    pub fn close(&mut self) {
        for (name, before) in self.hidden.pop().expect("`open` comes first").into_iter().rev() {
            match before {
                Some(meaning) => self.meanings.insert(name, meaning),
                None => self.meanings.remove(name),
            };
        }
    }
}
