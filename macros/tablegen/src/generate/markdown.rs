//! Markdown: a page of tables, and a span of code.

pub struct Page(String);

impl Page {
    pub fn new(title: &str, source: &str) -> Page {
        Page(format!(
            "# {title}\n\nGenerated from {source} by `airloom docs`; edit the tables, not this page.\n"
        ))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn table<const N: usize>(
        mut self,
        heading: &str,
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Page {
        self.0 += &format!("\n## {heading}\n\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(N));
        for row in rows {
            let cells =
                row.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|"));
            self.0 += &format!("| {} |\n", cells.join(" | "));
        }
        self
    }
}

/// Empty text gives an empty cell.
pub fn code(text: impl AsRef<str>) -> String {
    if text.as_ref().is_empty() { String::new() } else { format!("`{}`", text.as_ref()) }
}
