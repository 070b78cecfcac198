//! A row's stack effect, as in `(a: i64, b: i64) -> (i64, bool)`.

use super::split_list;
use super::types::{Slot, Type};
use crate::error::{Checked, refuse};

/// The longest tuple that `catalog::rows` puts into slots.
const MOST_RESULTS: usize = 8;

/// The named parameters, and the results.
pub type Signature = (Vec<(String, Slot)>, Vec<Slot>);

pub fn parse(text: &str) -> Checked<Signature> {
    let malformed = || format!("`{text}` is not a signature such as `(a: i64, b: i64) -> i64`");
    let slot = |name: &str| if name == "any" { Ok(None) } else { Type::parse(name).map(Some) };
    let (list, rest) =
        text.trim().strip_prefix('(').and_then(|rest| rest.split_once(')')).ok_or_else(malformed)?;
    let mut params: Vec<(String, Slot)> = Vec::new();
    for param in split_list(list) {
        let (name, ty) = param.split_once(':').ok_or_else(malformed)?;
        let name = name.trim();
        if syn::parse_str::<syn::Ident>(name).is_err() || params.iter().any(|(earlier, _)| earlier == name) {
            refuse!("`{name}` cannot name a parameter: it must be a new Rust identifier");
        }
        params.push((name.to_owned(), slot(ty.trim())?));
    }
    let results = match rest.trim() {
        "" => Vec::new(),
        rest => {
            let rest = rest.strip_prefix("->").ok_or_else(malformed)?.trim();
            rest.strip_prefix('(').and_then(|list| list.strip_suffix(')')).map_or(vec![rest], split_list)
        }
    };
    if results.len() > MOST_RESULTS {
        refuse!("a row has at most {MOST_RESULTS} results");
    }
    Ok((params, results.into_iter().map(slot).collect::<Checked<_>>()?))
}
