//! What the words of a row's Rust show of the state that it reaches.

use proc_macro2::{TokenStream, TokenTree};

/// Methods of atomics, which panic on some orderings but never on `SeqCst`.
pub const ATOMIC: &str = "load store swap compare_exchange* fetch_* fence";

const ORDERINGS: &str = "SeqCst AcqRel Acquire Release Relaxed";

/// Words that change memory, or that give the means to.
const CHANGING: &str = "write* cast_mut as_mut* from_raw_parts_mut with_exposed_provenance_mut transmute asm";

/// What the text of an `eval` or `run` shows of the state that it reaches. It errs toward more.
#[derive(Default)]
pub struct Reach {
    pub uses_context: bool,
    pub context_methods: Vec<String>,
    pub is_unsafe: bool,
    /// Whether it names a pointer type, as in `a as *const i64`.
    pub makes_pointer: bool,
    pub may_change_memory: bool,
    /// Whether it makes an atomic or volatile access, or has a `static`. Two uses of it are then never one.
    pub is_ordered: bool,
}

impl Reach {
    /// It reads tokens and not a tree, so that the arguments of macros count too.
    pub fn of(code: TokenStream) -> Reach {
        let words = flatten(code);
        let has = |list: &str| words.iter().any(|word| is_among(word, list));
        let has_pair =
            |first: &str, second: &str| words.windows(2).any(|it| it[0] == first && it[1] == second);
        let is_static = |pair: &[String]| pair[0] != "'" && pair[1] == "static";
        let makes_mutable_pointer = has_pair("*", "mut") || has_pair("as", "_");
        Reach {
            uses_context: has("cx"),
            context_methods: words
                .windows(3)
                .filter(|it| it[..2] == ["cx", "."])
                .map(|it| it[2].clone())
                .collect(),
            is_unsafe: has("unsafe"),
            makes_pointer: has_pair("*", "mut") || has_pair("*", "const") || has("with_exposed_provenance*"),
            may_change_memory: makes_mutable_pointer || has(CHANGING),
            is_ordered: has(ATOMIC) && has(ORDERINGS)
                || has("read_volatile")
                || words.windows(2).any(is_static),
        }
    }
}

fn flatten(code: TokenStream) -> Vec<String> {
    let words = |tree| match tree {
        TokenTree::Group(group) => flatten(group.stream()),
        word => vec![word.to_string()],
    };
    code.into_iter().flat_map(words).collect()
}

pub fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
}
