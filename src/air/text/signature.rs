//! Reads signatures, with their structs and the names of their parameters.

use std::borrow::Cow;

use super::lexer::{Cursor, Parsed};
use crate::air::{Shape, ShapeKind, Signature};
use crate::diag::{Allowance, Code, Diagnostic, NARROW, Span, copying};

/// How deep structs and arrays may nest, and how many values one may hold.
const MOST_DEPTH: usize = 16;
const MOST_FIELDS: usize = 1024;

/// For each value that a function takes, its name if it has one.
pub(crate) type ParamNames<'a> = Vec<Option<(Cow<'a, str>, Span)>>;

impl<'a> Cursor<'a> {
    /// A few characters can spell an array of a thousand values, so they are counted as they are read.
    pub(super) fn signature(&mut self, wide: &Allowance) -> Parsed<(Signature, ParamNames<'a>)> {
        let (start, mut width) = (self.span(), 0);
        let mut counted = |shape: Shape| {
            // Nothing is spent until the signature is wide, and then all of it is.
            let already_counted = if width > NARROW { width } else { 0 };
            width += shape.fields.len();
            if width > NARROW {
                wide.spend(width - already_counted).map_err(|error| error.at(start))?;
            }
            Ok(shape)
        };
        let (mut params, mut names, mut variadic) = (Vec::new(), Vec::new(), false);
        self.list("(", ")", |cursor| {
            if variadic {
                return Err(cursor.unexpected("`)` after `...`"));
            }
            variadic = cursor.eat("...");
            if !variadic {
                params.push(counted(cursor.param(&mut names, wide)?)?);
            }
            Ok(())
        })?;
        let results = match self.eat("->") {
            false => Vec::new(),
            true if self.peek(0) == "(" => self.list("(", ")", |cursor| counted(cursor.shape(0)?))?,
            true => vec![counted(self.shape(0)?)?],
        };
        Ok((Signature { variadic, ..Signature::shaped(params, results) }, names))
    }

    /// `SHAPE`, `NAME: SHAPE` or `(NAME, …): SHAPE`. Under one name, the fields are `NAME.0`, `NAME.1` and so on.
    fn param(&mut self, names: &mut ParamNames<'a>, wide: &Allowance) -> Parsed<Shape> {
        let name = |cursor: &mut Self| {
            let span = cursor.span();
            Ok(Some((cursor.name()?, span)))
        };
        let start = self.span();
        let each = (self.peek(0) == "(").then(|| self.list("(", ")", name)).transpose()?;
        let whole = if each.is_none() && self.peek(1) == ":" { name(self)? } else { None };
        if each.is_some() || whole.is_some() {
            self.expect(":")?;
        }
        let shape = self.shape(0)?;
        let count = shape.fields.len();
        match (each, whole) {
            (Some(each), _) if each.len() != count => {
                let message = format!("`{shape}` needs {count} names, not {}", each.len());
                return Err(Diagnostic::new(Code::BadDeclaration, message).at(start));
            }
            (Some(each), _) => names.extend(each),
            (_, Some((name, span))) if shape.kind != ShapeKind::Scalar => {
                let copies = count.saturating_mul(copying(&name));
                wide.spend_if_wide(copies).map_err(|error| error.at(span))?;
                names.extend((0..count).map(|index| Some((format!("{name}.{index}").into(), span))))
            }
            (_, whole) => names.extend(std::iter::repeat_n(whole, count)),
        }
        Ok(shape)
    }

    fn shape(&mut self, depth: usize) -> Parsed<Shape> {
        let start = self.span();
        let refuse = |code, message: String| Diagnostic::new(code, message).at(start);
        let too_large = || refuse(Code::Limit, format!("a struct may hold at most {MOST_FIELDS} values"));
        if depth > MOST_DEPTH {
            return Err(refuse(Code::Limit, format!("structs may nest at most {MOST_DEPTH} deep")));
        }
        let mut shape = if self.eat("struct") {
            let mut count = 0;
            Shape::structure(self.list("(", ")", |cursor| {
                let member = cursor.shape(depth + 1)?;
                count += member.fields.len();
                if count > MOST_FIELDS { Err(too_large()) } else { Ok(member) }
            })?)
        } else {
            let name = self.choice("type", &Vec::from_iter(Shape::names()), |name| name)?;
            Shape::named(name).expect("each of the names has a shape")
        };
        if depth > 0 && self.eat("[") {
            let count = self.number()? as usize;
            self.expect("]")?;
            if count.saturating_mul(shape.fields.len().max(1)) > MOST_FIELDS {
                return Err(too_large());
            }
            shape = Shape::array(&shape, count);
        }
        if shape.fields.is_empty() {
            return Err(refuse(Code::BadDeclaration, "a struct or array needs at least one value".into()));
        }
        Ok(shape)
    }
}
