//! Commas between arguments that could be part of a number: a decimal comma, or a separator of thousands.

use super::*;
use crate::front::wist::lexer::has_leading_zero;

/// The digits between two separators of thousands.
const GROUP: usize = 3;

/// A comma that touches a number on either side.
struct Comma<'a> {
    left: &'a str,
    right: &'a str,
    /// Of the comma and both numbers.
    span: Span,
}

impl Comma<'_> {
    /// Whether the two numbers could be one, as in `1,5` and `1,234.5`.
    fn could_join(&self) -> bool {
        !self.left.contains('.') && self.right.find('.').is_none_or(|point| point == GROUP)
    }
}

impl<'a> Checker<'a, '_> {
    /// Reports a comma of a valid call that reads as part of a number. `takes_fewer` says whether the call would be
    /// valid in that reading too.
    pub(super) fn check_commas(&mut self, arguments: &[Value<'a>], takes_fewer: bool) {
        let is_spaced = arguments.windows(2).any(|pair| pair[1].span.start > pair[0].span.end + 1);
        let is_literal = |value: &Value| matches!(self.nodes[value.node].syntax, Syntax::Number(_));
        // `max(1,2,3)` is a list, while nobody means `round(2,5)`.
        let is_list = arguments.len() > 2 && arguments.iter().all(is_literal);
        let is_doubtful = |comma: &Comma| {
            // Both readings of `round(x*100,0)` give the same.
            let is_harmless = arguments.len() == 2 && comma.right == "0";
            has_leading_zero(comma.right)
                || is_spaced
                || takes_fewer && comma.could_join() && !is_list && !is_harmless
        };
        if let Some(Comma { left, right, span }) =
            arguments.windows(2).filter_map(|pair| self.comma(pair)).find(is_doubtful)
        {
            let thousands = right.find('.').unwrap_or(right.len()) == GROUP;
            let (what, joined) = match thousands {
                true => {
                    ("a decimal comma, or one between thousands", format!("`{left}_{right}` or with a point"))
                }
                false => ("a decimal comma", format!("`{left}.{right}`")),
            };
            let message = format!("this comma separates two arguments, but looks like {what}");
            let hint = format!("write one number as {joined}, and two as `{left}, {right}`");
            self.report(Code::Misleading, message, span, hint);
        }
    }

    pub(super) fn has_comma_in_number(&self, arguments: &[Value<'a>]) -> bool {
        arguments.windows(2).any(|pair| self.comma(pair).is_some())
    }

    /// The comma between two arguments, if it touches a number in each.
    fn comma(&self, pair: &[Value<'a>]) -> Option<Comma<'a>> {
        let (end, start) = (pair[0].span.end, pair[1].span.start);
        if start != end + 1 || self.globals.text.as_bytes()[end as usize] != b',' {
            return None;
        }
        let ends_token = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.');
        let is_number = |token: &&str| token.starts_with(|c: char| c.is_ascii_digit());
        let left = self.text(pair[0].span).rsplit(ends_token).next().filter(is_number)?;
        // A suffix has ended its number.
        if left.ends_with(char::is_alphabetic) {
            return None;
        }
        let right = self.text(pair[1].span).split(ends_token).next().filter(is_number)?;
        let span = Span { start: end - left.len() as u32, end: start + right.len() as u32 };
        Some(Comma { left, right, span })
    }
}
