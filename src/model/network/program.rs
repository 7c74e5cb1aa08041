//! A network with its shapes resolved: a straight list of arithmetic on single numbers.

/// A number that a step reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Constant(f64),
    /// Index into the program's values: its inputs, then what each step produced.
    Value(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Abs,
    /// The value that it tends to for negative inputs, negated.
    Elu(f64),
    Erf,
    Sigmoid,
    Softplus,
    Softsign,
    Tanh,
}

impl Activation {
    fn of(self, x: f64) -> f64 {
        match self {
            Self::Abs => x.abs(),
            Self::Elu(alpha) if x < 0.0 => alpha * x.exp_m1(),
            Self::Elu(_) => x,
            Self::Erf => libm::erf(x),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Softsign => x / (1.0 + x.abs()),
            Self::Tanh => x.tanh(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    /// Scales the left side by the right where the left is negative.
    Leak,
}

impl Arithmetic {
    fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Leak if a < 0.0 => a * b,
            Self::Leak => a,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Activate(Activation, Operand),
    Combine(Arithmetic, Operand, Operand),
    /// Produces a value for each row of `weights`.
    Dense {
        inputs: Vec<Operand>,
        weights: Vec<f64>,
    },
}

/// Built one operation at a time. Operations on constants are done at once and leave no step.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    steps: Vec<Step>,
    value_count: usize,
    widest_layer: usize,
}

/// Room to run a program in.
#[derive(Clone, Debug)]
pub struct Values {
    all: Vec<f64>,
    layer_inputs: Vec<f64>,
}

impl Values {
    pub fn get(&self, operand: Operand) -> f64 {
        read(&self.all, operand)
    }
}

fn read(values: &[f64], operand: Operand) -> f64 {
    match operand {
        Operand::Constant(value) => value,
        Operand::Value(index) => values[index],
    }
}

/// Four running sums, because a single one would make every addition wait for the last.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|i| sums[i] + a[i] * b[i]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

impl Program {
    /// The inputs are the first values.
    pub fn new(input_count: usize) -> Self {
        Self {
            steps: Vec::new(),
            value_count: input_count,
            widest_layer: 0,
        }
    }

    pub fn activate(&mut self, activation: Activation, x: Operand) -> Operand {
        match x {
            Operand::Constant(x) => Operand::Constant(activation.of(x)),
            Operand::Value(_) => Operand::Value(self.push(Step::Activate(activation, x), 1)),
        }
    }

    pub fn combine(&mut self, arithmetic: Arithmetic, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Operand::Constant(a), Operand::Constant(b)) => Operand::Constant(arithmetic.of(a, b)),
            _ => Operand::Value(self.push(Step::Combine(arithmetic, a, b), 1)),
        }
    }

    /// Multiplies `inputs`, of which there must be some, by each row of `weights`.
    pub fn dense(&mut self, inputs: &[Operand], weights: &[f64]) -> Vec<Operand> {
        let rows = weights.len() / inputs.len();
        self.widest_layer = self.widest_layer.max(inputs.len());
        let step = Step::Dense {
            inputs: inputs.to_vec(),
            weights: weights.to_vec(),
        };
        let first = self.push(step, rows);
        (first..first + rows).map(Operand::Value).collect()
    }

    fn push(&mut self, step: Step, produced: usize) -> usize {
        self.steps.push(step);
        self.value_count += produced;
        self.value_count - produced
    }

    pub fn new_values(&self) -> Values {
        // Filled, because a clone would not keep a bare capacity.
        Values {
            all: vec![0.0; self.value_count],
            layer_inputs: vec![0.0; self.widest_layer],
        }
    }

    /// Allocates nothing.
    pub fn run(&self, inputs: impl Iterator<Item = f64>, values: &mut Values) {
        let Values { all, layer_inputs } = values;
        all.clear();
        all.extend(inputs);
        for step in &self.steps {
            match step {
                Step::Activate(activation, x) => all.push(activation.of(read(all, *x))),
                Step::Combine(arithmetic, a, b) => {
                    all.push(arithmetic.of(read(all, *a), read(all, *b)));
                }
                Step::Dense { inputs, weights } => {
                    layer_inputs.clear();
                    layer_inputs.extend(inputs.iter().map(|&input| read(all, input)));
                    let rows = weights.chunks_exact(inputs.len());
                    all.extend(rows.map(|row| dot(row, layer_inputs)));
                }
            }
        }
    }
}
