//! Everyday notations that would parse as arithmetic: dates and percentages.

use super::*;

/// The years that a number is taken for where nothing else marks a date.
const YEARS: std::ops::RangeInclusive<u32> = 1900..=2199;

/// The year of the date that stands for "never".
const LAST_YEAR: u32 = 9999;

/// A run of digits in what may be a date.
#[derive(Clone, Copy)]
struct Field {
    value: u32,
    width: usize,
}

impl Field {
    fn read(digits: &str) -> Option<Field> {
        Some(Field { value: digits.parse().ok()?, width: digits.len() })
    }

    fn is_year(self) -> bool {
        self.width == 4 && YEARS.contains(&self.value)
    }

    fn is_month(self) -> bool {
        self.width <= 2 && (1..=12).contains(&self.value)
    }

    fn is_day(self) -> bool {
        self.width <= 2 && (1..=31).contains(&self.value)
    }

    /// Whether it has a leading zero, as no operand would.
    fn is_padded(self) -> bool {
        self.width == 2 && self.value < 10
    }
}

/// Whether these numbers, joined by `separator`, read as a date. A year and month alone need a further sign of it.
fn is_date(fields: &[Field], separator: char, is_compared: bool) -> bool {
    let is_day_and_month = |a: Field, b: Field| a.is_month() && b.is_day() || a.is_day() && b.is_month();
    match *fields {
        [year, a, b] | [a, b, year] if year.width == 4 => match (a.width, b.width) {
            (2, 2) => year.is_year() || year.value == LAST_YEAR || a.is_padded() || b.is_padded(),
            _ => year.is_year() && is_day_and_month(a, b),
        },
        [a, b, c] if c.width == 2 => {
            let is_spelled_so = separator == '/' || a.width == 2 && b.width == 2;
            is_spelled_so
                && (is_day_and_month(a, b) || a.width == 2 && b.width == 2 && b.is_month() && c.is_day())
        }
        [year, month] | [month, year] if year.is_year() => {
            month.is_month() && (month.is_padded() || is_compared)
        }
        _ => false,
    }
}

impl Parser<'_> {
    /// Reports a date that starts with the number in hand, such as `2026-12-24` or `31/12/24`.
    pub(super) fn check_date(&mut self) {
        let Parser { previous, token, next, .. } = *self;
        let rest = &self.lexer.text[token.span.start as usize..];
        let separator = match next.kind {
            Kind::Operator(Operator { symbol: "-", .. }) => '-',
            Kind::Operator(Operator { symbol: "/", .. }) => '/',
            _ => return,
        };
        let before = if let Kind::Operator(operator) = previous.kind { Some(operator) } else { None };
        // In `x/12/30/24` the numbers continue a chain of divisions.
        let is_in_chain = |it: &Operator| it.symbol.starts_with(separator) && previous.touches(&token);
        if !token.touches(&next) || before.is_some_and(is_in_chain) {
            return;
        }
        // One field more than a date has is enough to tell that this is none.
        let is_part = |c: &char| c.is_alphanumeric() || matches!(c, '.' | '_') || *c == separator;
        let length = rest.chars().take("2026-12-24-1".len()).take_while(is_part).map(char::len_utf8).sum();
        let text = rest[..length].trim_end_matches(separator);
        let Some(fields) = text.split(separator).map(Field::read).collect::<Option<Vec<_>>>() else { return };
        if is_date(&fields, separator, before.is_some_and(|it| it.fixity == Fixity::Single)) {
            let spaced = text.replace(separator, &format!(" {separator} "));
            let hint = format!("write a date as `date(\"2026-12-24\")`; for arithmetic, write `{spaced}`");
            let span = Span { start: token.span.start, end: token.span.start + text.len() as u32 };
            self.misleading(format!("`{text}` looks like a date, but is arithmetic"), span, hint);
        }
    }

    /// Refuses the `%` in hand if it reads as a percent sign.
    pub(super) fn check_percent_sign(&self) -> Step<()> {
        let Parser { previous, token, next, .. } = self;
        let (touches_left, touches_right) = (previous.touches(token), token.touches(next));
        let is_percent = match next.kind {
            // In `a % -b`, the sign belongs to `b` alone.
            Kind::Operator(operator) if operator.as_prefix().is_some() => {
                touches_left || self.lexer.text[next.span.end as usize..].starts_with(char::is_whitespace)
            }
            Kind::Number(_) | Kind::Name | Kind::Quoted | Kind::Mark(b'(') | Kind::Keyword(Keyword::If) => {
                touches_left
                    && !touches_right
                    && (next.starts_line || matches!(previous.kind, Kind::Number(_)))
            }
            // More may follow at a prompt.
            Kind::End => touches_left,
            Kind::Invalid => false,
            _ => true,
        };
        if !is_percent {
            return Ok(());
        }
        let number = if previous.is(b')') { "…" } else { self.text(previous.span) };
        let hint =
            format!("for a percentage write `({number} / 100)`; for a remainder write `a % b` or `a % -b`");
        Err(Some(error(Code::Misleading, "`%` is a remainder, not a percentage", token.span, hint)))
    }
}
