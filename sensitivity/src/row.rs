//! A training row's coefficient, margin and category in one pair's solution.

/// Where a training row lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    /// On the margin: y·f = 1.
    A,
    /// Beyond it, with α = 0.
    B,
    /// Inside it or misclassified, with α = C.
    C,
}

impl Category {
    /// The letter.
    pub fn name(self) -> &'static str {
        ["A", "B", "C"][self as usize]
    }
}

/// A training row's part in one pair's solution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrainingRow {
    /// Its position in the training set.
    pub row: u32,
    /// y, which is 1 for the pair's first class and −1 for its second.
    pub sign: f64,
    /// α.
    pub alpha: f64,
    /// Its own C.
    pub bound: f64,
    /// y·f − 1, which is g − ψ.
    pub margin: f64,
    /// Where it lies.
    pub category: Category,
}

impl TrainingRow {
    /// The multipliers g of α ≥ 0 and ψ of α ≤ C, from the margin. Its rate gives their rates.
    pub fn multipliers(&self, margin: f64) -> [f64; 2] {
        match self.category {
            Category::A => [0.0, 0.0],
            Category::B => [margin, 0.0],
            Category::C => [0.0, -margin],
        }
    }

    pub(crate) fn beta(&self) -> f64 {
        self.sign * self.alpha
    }

    pub(crate) fn is_free(&self) -> bool {
        0.0 < self.alpha && self.alpha < self.bound
    }

    /// How far it is from meeting its optimality condition. Negative where it has room to spare.
    pub(crate) fn violation(&self) -> f64 {
        match self.alpha {
            0.0 => -self.margin,
            _ if self.is_free() => self.margin.abs(),
            _ => self.margin,
        }
    }
}
