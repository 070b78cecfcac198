//! The language of one dialect: which numbers it has, and the refusal of syntax that it leaves out.

use super::ast::slice;
use super::error;
use crate::diag::{Code, Diagnostic, Span};
use crate::dialect::{Dialect, LanguageModule, Modules};

#[derive(Clone, Copy)]
pub struct Language<'a> {
    dialect: &'a str,
    modules: Modules,
}

impl<'a> Language<'a> {
    pub fn of(dialect: &'a Dialect) -> Language<'a> {
        Language { dialect: dialect.name(), modules: dialect.modules() }
    }

    #[inline]
    pub fn has(self, module: LanguageModule) -> bool {
        self.modules.contains(module)
    }

    /// Whether numbers have types of their own, and not those that hold their values.
    pub fn is_typed(self) -> bool {
        self.has(LanguageModule::NativeTypes)
    }

    /// Whether plain literals are decimals.
    pub fn is_decimal(self) -> bool {
        self.has(LanguageModule::DecimalNumbers)
    }

    /// The module that plain number literals belong to.
    pub fn numbers(self) -> LanguageModule {
        if self.is_typed() { LanguageModule::NativeTypes } else { LanguageModule::Numbers }
    }

    /// Reports that the text at `span` needs `module`, unless that module has been reported before. The message
    /// calls the text `what`, or else quotes it.
    #[cold]
    pub fn refuse(
        self,
        module: LanguageModule,
        what: Option<&str>,
        text: &str,
        span: Span,
        errors: &mut Vec<Diagnostic>,
    ) {
        let hint = format!("a dialect selects it with `use {module}`");
        if !errors.iter().any(|earlier| earlier.hint.as_ref() == Some(&hint)) {
            let what = what.map_or_else(|| format!("`{}`", slice(text, span)), str::to_owned);
            let message =
                format!("{what} needs the module {module}, which dialect {} leaves out", self.dialect);
            errors.push(error(Code::MissingModule, message, span, hint));
        }
    }
}
