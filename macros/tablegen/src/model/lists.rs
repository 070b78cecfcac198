//! Lists as the small languages of the tables write them, and every combination of their choices.

/// Splits at the commas that stand outside quotes and brackets, and trims the parts.
pub fn split_list(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, c) in text.char_indices() {
        match c {
            '"' => quoted = !quoted,
            '(' | '[' if !quoted => depth += 1,
            ')' | ']' if !quoted => depth -= 1,
            ',' if !quoted && depth == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    let last = text[start..].trim();
    if !last.is_empty() {
        parts.push(last);
    }
    parts
}

/// Each start, continued by each choice.
pub fn product<T: Clone>(starts: &[Vec<T>], choices: &[T]) -> Vec<Vec<T>> {
    let continued = |start: &[T], choice| [start, std::slice::from_ref(choice)].concat();
    starts.iter().flat_map(|start| choices.iter().map(move |choice| continued(start, choice))).collect()
}
