//! From text to a binary by the `wast` crate, sparing it the inputs on which it takes quadratic time.

use rustc_hash::FxHashMap;
use wast::Wat;
use wast::core::{Func, FuncKind, Instruction, Module, ModuleField, ModuleKind, TryTable, TypeUse};
use wast::lexer::{Lexer, TokenKind};
use wast::parser::ParseBuffer;
use wast::token::{Id, Index};

use crate::diag::{Code, Diagnostic, Pos, Source};

/// What wasmparser allows a type, as browsers do.
const MOST_PARAMS: usize = 1000;
/// What wasmparser allows a module.
const MOST_TYPES: usize = 1_000_000;
/// The most steps that `wast` may take to look up types, which is well under a second of work.
const MOST_TYPES_PASSED: usize = 1 << 28;

pub(crate) fn tokens(source: &Source) -> Result<ParseBuffer<'_>, Diagnostic> {
    let mut lexer = Lexer::new(source.text());
    // The specification allows any character in a string or comment.
    lexer.allow_confusing_unicode(true);
    check_params(&lexer)?;
    Ok(ParseBuffer::new_with_lexer(lexer)?)
}

pub(crate) fn encode(wat: &mut Wat) -> Result<Vec<u8>, Diagnostic> {
    if let Wat::Module(Module { kind: ModuleKind::Text(fields), .. }) = wat {
        check_type_uses(fields)?;
        for field in fields {
            if let ModuleField::Func(Func { kind: FuncKind::Inline { expression, .. }, .. }) = field {
                number_labels(&mut expression.instrs);
            }
        }
    }
    Ok(wat.encode()?)
}

/// `wast` goes through a type's parameters for each function of that type, before the validator can refuse it.
/// Many places can spell a type, so this looks for a run of `(param …)` among the tokens. The parser reports any mistake.
fn check_params(lexer: &Lexer) -> Result<(), Diagnostic> {
    let (mut depth, mut count) = (0usize, 0);
    // The depth of the `(param …)` and of the annotation that are open.
    let (mut params, mut annotation) = (None, None);
    for token in lexer.iter(0).map_while(Result::ok) {
        match token.kind {
            TokenKind::LParen => depth += 1,
            TokenKind::RParen => {
                depth = depth.saturating_sub(1);
                params = params.filter(|&open| open <= depth);
                annotation = annotation.filter(|&open| open <= depth);
            }
            TokenKind::Annotation => annotation = annotation.or(Some(depth)),
            TokenKind::Keyword if annotation.is_none() => match (params, token.keyword(lexer.input())) {
                (None, "param") => params = Some(depth),
                (None, _) => count = 0,
                (Some(open), word) => count += usize::from(open == depth || word == "ref"),
            },
            _ => {}
        }
        if count > MOST_PARAMS {
            let message = format!("a function type may have at most {MOST_PARAMS} parameters");
            return Err(Diagnostic::new(Code::Limit, message).at(Pos::new(token.offset as u32)));
        }
    }
    Ok(())
}

/// For each function that does not spell out its type, `wast` passes over the types before that one.
fn check_type_uses(fields: &[ModuleField]) -> Result<(), Diagnostic> {
    let count_types = |field: &ModuleField| match field {
        ModuleField::Type(_) => 1,
        ModuleField::Rec(group) => group.types.len(),
        _ => 0,
    };
    let (types, mut passed) = (fields.iter().map(count_types).sum(), 0);
    for field in fields {
        let ModuleField::Func(Func { span, ty: TypeUse { index: Some(index), inline: None }, .. }) = field
        else {
            continue;
        };
        passed += match *index {
            Index::Num(number, _) => MOST_TYPES.min(number as usize),
            Index::Id(_) => types,
        };
        if passed > MOST_TYPES_PASSED {
            let message = "too many functions refer to one of too many types";
            let hint =
                "write each function's `(param …)` after its `(type …)`, or give the module as a binary";
            let pos = Pos::new(span.offset() as u32);
            return Err(Diagnostic::new(Code::Limit, message).at(pos).hint(hint.to_owned()));
        }
    }
    Ok(())
}

/// Replaces the names in branches by depths, since `wast` would search all the blocks around each branch. A name
/// that no block has stays, for `wast` to report.
fn number_labels(code: &mut [Instruction]) {
    use Instruction as I;
    // For each name, the level of the innermost block that has it.
    let mut levels: FxHashMap<Id, usize> = FxHashMap::default();
    // For each open block, its name and the level of the block that it hides.
    let mut open: Vec<Option<(Id, Option<usize>)>> = Vec::new();
    for instruction in code {
        let number = |label: &mut Index| {
            if let Index::Id(name) = label
                && let Some(level) = levels.get(name)
            {
                *label = Index::Num((open.len() - 1 - level) as u32, name.span());
            }
        };
        match instruction {
            I::br(label) | I::br_if(label) => number(label),
            I::br_table(table) => table.labels.iter_mut().chain([&mut table.default]).for_each(number),
            I::block(block) | I::loop_(block) | I::if_(block) | I::try_(block) => {
                open.push(block.label.map(|name| (name, levels.insert(name, open.len()))));
            }
            I::try_table(TryTable { block, catches }) => {
                catches.iter_mut().for_each(|catch| number(&mut catch.label));
                open.push(block.label.map(|name| (name, levels.insert(name, open.len()))));
            }
            I::end(_) | I::delegate(_) => match open.pop().flatten() {
                Some((name, Some(hidden))) => _ = levels.insert(name, hidden),
                Some((name, None)) => _ = levels.remove(&name),
                None => {}
            },
            _ => {}
        }
    }
}
