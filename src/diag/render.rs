//! Diagnostics as text, with an excerpt and a caret.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::spelling::steers;
use super::{Code, Diagnostic, Diagnostics, Source, Span, printable};

/// More than this many help nobody, and each costs a pass over the source.
const MOST_SHOWN: usize = 20;

impl Diagnostics {
    /// The diagnostics as a terminal shows them.
    pub fn render(&self, colored: bool) -> String {
        let show = |diagnostic: &Diagnostic| {
            let Diagnostic { code, message, span, hint } = diagnostic;
            let level = if code.is_warning() { Level::WARNING } else { Level::ERROR };
            let title = Group::with_title(level.primary_title(printable(message)).id(code.id()));
            // A linker's output keeps its line ends; in any other hint they are escaped.
            let hint = hint.as_deref().map(|hint| match code {
                Code::SystemLinker => Vec::from_iter(hint.lines().map(printable)).join("\n").into(),
                _ => printable(hint),
            });
            finish(title, self.text().zip(*span), hint, colored)
        };
        let mut parts: Vec<String> = self.iter().take(MOST_SHOWN).map(show).collect();
        if self.len() > MOST_SHOWN {
            parts.push(format!("and {} more", self.len() - MOST_SHOWN));
        }
        parts.join("\n")
    }
}

impl Source {
    /// Shows `label: message` above an excerpt at `span`.
    pub(crate) fn render_at(&self, label: &str, message: &str, span: Span, colored: bool) -> String {
        let title = Level::ERROR.with_name(label).primary_title(printable(message));
        finish(Group::with_title(title), Some((self, span)), None, colored)
    }

    /// The bytes to underline: `span`, kept within the text, or the word at it.
    fn underline(&self, span: Span) -> Range<usize> {
        let text = self.text();
        let start = text.floor_char_boundary(span.start as usize);
        let end = text.floor_char_boundary(span.end as usize);
        if end > start {
            return start..end;
        }
        let rest = &text[start..];
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len());
        start..start + word
    }
}

fn finish<'a>(
    mut group: Group<'a>,
    place: Option<(&'a Source, Span)>,
    hint: Option<Cow<'a, str>>,
    colored: bool,
) -> String {
    if let Some((source, span)) = place {
        let mark = AnnotationKind::Primary.span(source.underline(span));
        group = group.element(Snippet::source(source.text()).path(printable(source.name())).annotation(mark));
    }
    let group = group.elements(hint.map(|hint| Level::HELP.message(hint)));
    let text = if colored { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
    // The renderer shows ASCII's control characters in an excerpt as symbols, and leaves the others as they are.
    text.replace(|c: char| !c.is_ascii() && steers(c), "\u{fffd}")
}
