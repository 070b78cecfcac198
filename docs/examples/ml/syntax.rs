//! The language's text, and the tree that it becomes.
//!
//! ```text
//! expr = let [rec] NAME NAME* = expr in expr | fun NAME+ -> expr | if expr then expr else expr
//!      | try expr with NAME NAME -> expr | raise NAME atom | expr OPERATOR expr | atom atom*
//! atom = NUMBER | NAME | ( expr ) | [ expr ; … ]
//! ```

/// A line and a column, from 1.
pub type Place = (u32, u32);

pub struct Mistake(pub Place, pub String);

pub struct Expr<'a> {
    pub place: Place,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    Number(i64),
    Name(&'a str),
    Binary(&'a str, Box<[Expr<'a>; 2]>),
    If(Box<[Expr<'a>; 3]>),
    Let(&'a str, Box<[Expr<'a>; 2]>),
    Function(Function<'a>),
    Apply(Box<Expr<'a>>, Vec<Expr<'a>>),
    /// A function from an index to a constant.
    Table(Vec<Expr<'a>>),
    Raise(&'a str, Box<Expr<'a>>),
    /// The exception's name, that of its value, and then the body and the handler.
    Try(&'a str, &'a str, Box<[Expr<'a>; 2]>),
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_recursive: bool,
    pub params: Vec<&'a str>,
    pub body: Box<Expr<'a>>,
}

const KEYWORDS: [&str; 10] = ["let", "rec", "in", "fun", "if", "then", "else", "try", "with", "raise"];
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["=", "<"], &["+", "-"], &["*", "/", "%"]];

/// A comment runs from `#` to the end of its line.
fn tokens(text: &str) -> Vec<(Place, &str)> {
    let mut tokens = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let code = line.split_once('#').map_or(line, |it| it.0).trim_end();
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let length = if rest.starts_with("->") { 2 } else { word.max(first.len_utf8()) };
            let column = code[..code.len() - rest.len()].chars().count() as u32 + 1;
            tokens.push(((number, column), &rest[..length]));
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

pub fn parse(text: &str) -> Result<Expr<'_>, Mistake> {
    let mut tokens = tokens(text);
    tokens.push(((text.lines().count().max(1) as u32, 0), ""));
    let mut parser = Parser { tokens, next: 0 };
    let program = parser.expr()?;
    if parser.peek().is_empty() { Ok(program) } else { parser.refuse("the end") }
}

fn is_name(token: &str) -> bool {
    token.starts_with(char::is_alphabetic) && !KEYWORDS.contains(&token)
}

struct Parser<'a> {
    /// The last is empty.
    tokens: Vec<(Place, &'a str)>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens[self.next].1
    }

    fn place(&self) -> Place {
        self.tokens[self.next].0
    }

    fn refuse<T>(&self, wanted: &str) -> Result<T, Mistake> {
        Err(Mistake(self.place(), format!("expected {wanted}")))
    }

    fn take_if(&mut self, fits: impl Fn(&str) -> bool) -> Option<&'a str> {
        let token = Some(self.peek()).filter(|token| fits(token))?;
        self.next += 1;
        Some(token)
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.take_if(|token| token == wanted).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Mistake> {
        if self.accept(wanted) { Ok(()) } else { self.refuse(&format!("`{wanted}`")) }
    }

    fn name(&mut self) -> Result<&'a str, Mistake> {
        self.take_if(is_name).map_or_else(|| self.refuse("a name"), Ok)
    }

    fn after(&mut self, word: &str) -> Result<Expr<'a>, Mistake> {
        self.expect(word)?;
        self.expr()
    }

    /// Parameters, `separator`, and a body. With no parameter, that is a plain value.
    fn function(&mut self, name: &'a str, is_recursive: bool, separator: &str) -> Result<Expr<'a>, Mistake> {
        let (place, params) = (self.place(), Vec::from_iter(std::iter::from_fn(|| self.take_if(is_name))));
        let body = self.after(separator)?;
        if params.is_empty() {
            return Ok(body);
        }
        Ok(Expr { place, kind: Kind::Function(Function { name, is_recursive, params, body: body.into() }) })
    }

    fn expr(&mut self) -> Result<Expr<'a>, Mistake> {
        let place = self.place();
        let kind = if self.accept("let") {
            let (is_recursive, name) = (self.accept("rec"), self.name()?);
            Kind::Let(name, [self.function(name, is_recursive, "=")?, self.after("in")?].into())
        } else if self.accept("fun") {
            return self.function("fun", false, "->");
        } else if self.accept("if") {
            Kind::If([self.expr()?, self.after("then")?, self.after("else")?].into())
        } else if self.accept("try") {
            let body = self.expr()?;
            self.expect("with")?;
            Kind::Try(self.name()?, self.name()?, [body, self.after("->")?].into())
        } else if self.accept("raise") {
            Kind::Raise(self.name()?, self.atom()?.into())
        } else {
            return self.binary(0);
        };
        Ok(Expr { place, kind })
    }

    fn binary(&mut self, level: usize) -> Result<Expr<'a>, Mistake> {
        let Some(operators) = OPERATORS.get(level) else { return self.application() };
        let mut left = self.binary(level + 1)?;
        while let (place, Some(operator)) = (self.place(), self.take_if(|token| operators.contains(&token))) {
            left = Expr { place, kind: Kind::Binary(operator, [left, self.binary(level + 1)?].into()) };
        }
        Ok(left)
    }

    fn application(&mut self) -> Result<Expr<'a>, Mistake> {
        let (callee, mut arguments) = (self.atom()?, Vec::new());
        while is_name(self.peek())
            || self.peek().starts_with(|c: char| c.is_ascii_digit() || "([".contains(c))
        {
            arguments.push(self.atom()?);
        }
        if arguments.is_empty() {
            return Ok(callee);
        }
        Ok(Expr { place: callee.place, kind: Kind::Apply(callee.into(), arguments) })
    }

    fn atom(&mut self) -> Result<Expr<'a>, Mistake> {
        let place = self.place();
        let kind = if self.accept("(") {
            let inner = self.expr()?;
            return self.expect(")").map(|()| inner);
        } else if self.accept("[") {
            let mut items = vec![self.expr()?];
            while !self.accept("]") {
                items.push(self.after(";")?);
            }
            Kind::Table(items)
        } else if let Ok(number) = self.peek().parse::<u32>() {
            self.next += 1;
            Kind::Number(number.into())
        } else {
            Kind::Name(self.take_if(is_name).map_or_else(|| self.refuse("a value"), Ok)?)
        };
        Ok(Expr { place, kind })
    }
}

impl<'a> Expr<'a> {
    /// Whether the name stands anywhere in it. A closure captures all such that are in scope.
    pub fn mentions(&self, name: &str) -> bool {
        let any = |parts: &[Expr]| parts.iter().any(|part| part.mentions(name));
        match &self.kind {
            Kind::Number(_) => false,
            Kind::Name(own) => *own == name,
            Kind::Binary(_, parts) | Kind::Let(_, parts) | Kind::Try(.., parts) => any(&parts[..]),
            Kind::If(parts) => any(&parts[..]),
            Kind::Function(Function { body, .. }) | Kind::Raise(_, body) => body.mentions(name),
            Kind::Apply(callee, arguments) => callee.mentions(name) || any(arguments),
            Kind::Table(items) => any(items),
        }
    }
}
