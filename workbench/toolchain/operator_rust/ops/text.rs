//! Values as Python prints them, for the messages of errors.

/// A value that has a Python spelling.
pub trait Printed {
    /// `str(self)`
    fn printed(&self) -> String;

    /// `repr(self)`
    fn quoted(&self) -> String {
        self.printed()
    }
}

/// `str(value)`
pub fn py(value: impl Printed) -> String {
    value.printed()
}

/// `repr(value)`
pub fn repr(value: impl Printed) -> String {
    value.quoted()
}

/// `str(list(items))`
pub fn list_text<T: Printed>(items: &[T]) -> String {
    format!("[{}]", items.iter().map(T::quoted).collect::<Vec<_>>().join(", "))
}

/// `str(tuple(items))`
pub fn tuple_text<T: Printed>(items: &[T]) -> String {
    let listed = list_text(items);
    format!("({}{})", &listed[1..listed.len() - 1], if items.len() == 1 { "," } else { "" })
}

impl Printed for i64 {
    fn printed(&self) -> String {
        self.to_string()
    }
}

impl Printed for bool {
    fn printed(&self) -> String {
        if *self { "True" } else { "False" }.into()
    }
}

impl Printed for f64 {
    fn printed(&self) -> String {
        let text = format!("{self:?}").replace("NaN", "nan");
        match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
            Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
            _ => text,
        }
    }
}

impl Printed for str {
    fn printed(&self) -> String {
        self.into()
    }

    fn quoted(&self) -> String {
        let quote = if self.contains('\'') && !self.contains('"') { "\"" } else { "'" };
        let escaped = self.replace('\\', "\\\\").replace('\n', "\\n").replace(quote, &format!("\\{quote}"));
        format!("{quote}{escaped}{quote}")
    }
}

impl<T: Printed + ?Sized> Printed for &T {
    fn printed(&self) -> String {
        T::printed(self)
    }

    fn quoted(&self) -> String {
        T::quoted(self)
    }
}

impl<T: Printed> Printed for Option<T> {
    fn printed(&self) -> String {
        self.as_ref().map_or("None".into(), T::printed)
    }

    fn quoted(&self) -> String {
        self.as_ref().map_or("None".into(), T::quoted)
    }
}
