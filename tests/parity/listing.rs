//! A program's text, with the cuts that make it smaller while it stays terminating and well defined.

use std::ops::Range;

#[derive(Default)]
pub struct Listing {
    /// A line that has been cut is empty, so that ranges stay valid.
    pub lines: Vec<String>,
    pub cuts: Vec<Cut>,
}

/// A cut may leave a name undeclared; the verifier then refuses the result, and it is not kept.
pub struct Cut {
    pub lines: Range<usize>,
    pub leaves: Remainder,
}

pub enum Remainder {
    Nothing,
    Line(String),
    /// Those of its lines that lie in this range.
    Part(Range<usize>),
}

fn text_of(lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines.iter().filter(|line| !line.is_empty()) {
        text.extend([if line.ends_with([':', '{', '}']) { "" } else { "  " }, line, "\n"]);
    }
    text
}

impl Listing {
    pub fn text(&self) -> String {
        text_of(&self.lines)
    }

    /// Makes every cut after which `still_fails` holds, the largest first.
    pub fn shrink(&mut self, mut still_fails: impl FnMut(&str) -> bool) {
        let size = |lines: &[String]| lines.iter().filter(|line| !line.is_empty()).count();
        self.cuts.sort_by_key(|cut| std::cmp::Reverse(cut.lines.len()));
        loop {
            let before = size(&self.lines);
            for Cut { lines, leaves } in &self.cuts {
                let kept = if let Remainder::Part(part) = leaves { part.clone() } else { 0..0 };
                let size_after =
                    size(&self.lines[kept.clone()]) + usize::from(matches!(leaves, Remainder::Line(_)));
                if size(&self.lines[lines.clone()]) <= size_after || !kept.is_empty() && size_after == 0 {
                    continue;
                }
                let saved = self.lines[lines.clone()].to_vec();
                lines.clone().filter(|at| !kept.contains(at)).for_each(|at| self.lines[at].clear());
                if let Remainder::Line(line) = leaves {
                    self.lines[lines.start].clone_from(line);
                }
                if !still_fails(&text_of(&self.lines)) {
                    self.lines[lines.clone()].clone_from_slice(&saved);
                }
            }
            if size(&self.lines) == before {
                return;
            }
        }
    }
}
