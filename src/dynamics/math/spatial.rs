//! Vectors, wrenches and inertias over [`Real`] numbers, with rotations about one axis at a time.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use nalgebra::Vector3;

use super::real::Real;

/// A rotation in a plane.
#[derive(Clone, Copy, Debug)]
pub struct Angle<R> {
    pub sin: R,
    pub cos: R,
}

impl Angle<f64> {
    pub fn of(radians: f64) -> Self {
        let (sin, cos) = radians.sin_cos();
        Self { sin, cos }
    }

    #[inline(always)]
    pub fn splat<R: Real>(self, token: R::Token) -> Angle<R> {
        Angle {
            sin: R::splat(token, self.sin),
            cos: R::splat(token, self.cos),
        }
    }
}

impl<R: Real> Angle<R> {
    #[inline(always)]
    fn apply(self, a: R, b: R) -> (R, R) {
        (
            (self.cos * a).minus_product(self.sin, b),
            (self.cos * b).plus_product(self.sin, a),
        )
    }

    #[inline(always)]
    fn undo(self, a: R, b: R) -> (R, R) {
        let (b, a) = self.apply(b, a);
        (a, b)
    }

    /// Rotates the symmetric block `[aa ab; ab bb]`.
    #[inline(always)]
    fn apply_to_block(self, aa: R, bb: R, ab: R) -> (R, R, R) {
        let (sin_sin, sin_cos) = (self.sin * self.sin, self.sin * self.cos);
        let (gap, twice) = (aa - bb, ab + ab);
        let moved = (sin_sin * gap).plus_product(sin_cos, twice);
        let ab = ab.plus_product(sin_cos, gap).minus_product(sin_sin, twice);
        (aa - moved, bb + moved, ab)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Vec3<R> {
    pub x: R,
    pub y: R,
    pub z: R,
}

impl<R> Vec3<R> {
    pub fn map<S>(self, change: &mut dyn FnMut(R) -> S) -> Vec3<S> {
        Vec3 {
            x: change(self.x),
            y: change(self.y),
            z: change(self.z),
        }
    }
}

impl From<Vec3<f64>> for Vector3<f64> {
    fn from(v: Vec3<f64>) -> Self {
        Self::new(v.x, v.y, v.z)
    }
}

impl<R: Real> Vec3<R> {
    #[inline(always)]
    pub fn new(x: R, y: R, z: R) -> Self {
        Self { x, y, z }
    }

    #[inline(always)]
    pub fn all(value: R) -> Self {
        Self::new(value, value, value)
    }

    #[inline(always)]
    pub fn splat(token: R::Token, v: &Vector3<f64>) -> Self {
        Self::new(
            R::splat(token, v.x),
            R::splat(token, v.y),
            R::splat(token, v.z),
        )
    }

    /// Its x, y or z, by index.
    #[inline(always)]
    pub fn along(self, axis: usize) -> R {
        [self.x, self.y, self.z][axis]
    }

    #[inline(always)]
    pub fn scaled(self, factor: R) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> R {
        (self.x * other.x)
            .plus_product(self.y, other.y)
            .plus_product(self.z, other.z)
    }

    #[inline(always)]
    pub fn cross(self, b: Self) -> Self {
        Self::new(
            (self.y * b.z).minus_product(self.z, b.y),
            (self.z * b.x).minus_product(self.x, b.z),
            (self.x * b.y).minus_product(self.y, b.x),
        )
    }

    /// `self + a × b`
    #[inline(always)]
    pub fn plus_cross(self, a: Self, b: Self) -> Self {
        Self::new(
            self.x.plus_product(a.y, b.z).minus_product(a.z, b.y),
            self.y.plus_product(a.z, b.x).minus_product(a.x, b.z),
            self.z.plus_product(a.x, b.y).minus_product(a.y, b.x),
        )
    }

    #[inline(always)]
    pub fn about_z(self, angle: Angle<R>) -> Self {
        let (x, y) = angle.apply(self.x, self.y);
        Self::new(x, y, self.z)
    }

    #[inline(always)]
    pub fn back_about_z(self, angle: Angle<R>) -> Self {
        let (x, y) = angle.undo(self.x, self.y);
        Self::new(x, y, self.z)
    }

    #[inline(always)]
    pub fn about_x(self, angle: Angle<R>) -> Self {
        let (y, z) = angle.apply(self.y, self.z);
        Self::new(self.x, y, z)
    }

    #[inline(always)]
    pub fn back_about_x(self, angle: Angle<R>) -> Self {
        let (y, z) = angle.undo(self.y, self.z);
        Self::new(self.x, y, z)
    }
}

impl<R: Real> Add for Vec3<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl<R: Real> Sub for Vec3<R> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

/// How a frame moves, in that frame.
#[derive(Clone, Copy, Debug)]
pub struct FrameMotion<R> {
    /// rad/s.
    pub spin: Vec3<R>,
    /// rad/s².
    pub spin_rate: Vec3<R>,
    /// Of the origin, m/s².
    pub acceleration: Vec3<R>,
}

impl<R: Real> FrameMotion<R> {
    #[inline(always)]
    pub fn all(value: R) -> Self {
        let all = Vec3::all(value);
        Self {
            spin: all,
            spin_rate: all,
            acceleration: all,
        }
    }
}

/// A force, and its moment about the frame's origin.
#[derive(Clone, Copy, Debug)]
pub struct Wrench<R> {
    pub force: Vec3<R>,
    pub moment: Vec3<R>,
}

impl<R: Real> Wrench<R> {
    #[inline(always)]
    pub fn all(value: R) -> Self {
        Self {
            force: Vec3::all(value),
            moment: Vec3::all(value),
        }
    }

    /// `force` acting at `point`.
    #[inline(always)]
    pub fn at(point: Vec3<R>, force: Vec3<R>) -> Self {
        Self {
            force,
            moment: point.cross(force),
        }
    }
}

impl<R: Real> AddAssign for Wrench<R> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.force = self.force + other.force;
        self.moment = self.moment + other.moment;
    }
}

impl<R: Real> SubAssign for Wrench<R> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        self.force = self.force - other.force;
        self.moment = self.moment - other.moment;
    }
}

/// As much of a body as its weight depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct PointMass<R> {
    /// kg.
    pub mass: R,
    /// Mass times centre of mass, kg·m.
    pub first: Vec3<R>,
}

impl<R> PointMass<R> {
    pub fn map<S>(self, change: &mut dyn FnMut(R) -> S) -> PointMass<S> {
        PointMass {
            mass: change(self.mass),
            first: self.first.map(change),
        }
    }
}

impl<R: Real> PointMass<R> {
    /// What it takes to accelerate it without turning it.
    #[inline(always)]
    pub fn wrench_for(self, acceleration: Vec3<R>) -> Wrench<R> {
        Wrench {
            force: acceleration.scaled(self.mass),
            moment: self.first.cross(acceleration),
        }
    }
}

/// Mass properties about the frame's origin, in which dynamics is linear.
#[derive(Clone, Copy, Debug, Default)]
pub struct Body<R> {
    /// kg.
    pub mass: R,
    /// Mass times centre of mass, kg·m.
    pub first: Vec3<R>,
    /// The tensor's xx, yy and zz, kg·m².
    pub diagonal: Vec3<R>,
    /// The tensor's yz, xz and xy, kg·m².
    pub product: Vec3<R>,
}

impl<R> Body<R> {
    pub fn map<S>(self, change: &mut dyn FnMut(R) -> S) -> Body<S> {
        Body {
            mass: change(self.mass),
            first: self.first.map(change),
            diagonal: self.diagonal.map(change),
            product: self.product.map(change),
        }
    }
}

impl<R: Real> Body<R> {
    /// The Newton–Euler equations: what it takes to move the body with its frame.
    #[inline(always)]
    pub fn wrench_for(&self, motion: FrameMotion<R>) -> Wrench<R> {
        let FrameMotion {
            spin,
            spin_rate,
            acceleration,
        } = motion;
        Wrench {
            force: (acceleration.scaled(self.mass))
                .plus_cross(spin_rate, self.first)
                .plus_cross(spin, spin.cross(self.first)),
            moment: (self.tensor_times(spin_rate))
                .plus_cross(spin, self.tensor_times(spin))
                .plus_cross(self.first, acceleration),
        }
    }

    #[inline(always)]
    pub fn tensor_times(&self, v: Vec3<R>) -> Vec3<R> {
        let (d, p) = (self.diagonal, self.product);
        Vec3::new(
            Vec3::new(d.x, p.z, p.y).dot(v),
            Vec3::new(p.z, d.y, p.x).dot(v),
            Vec3::new(p.y, p.x, d.z).dot(v),
        )
    }

    #[inline(always)]
    pub fn about_z(self, angle: Angle<R>) -> Self {
        let (d, p) = (self.diagonal, self.product);
        let (xx, yy, xy) = angle.apply_to_block(d.x, d.y, p.z);
        let (xz, yz) = angle.apply(p.y, p.x);
        Self {
            mass: self.mass,
            first: self.first.about_z(angle),
            diagonal: Vec3::new(xx, yy, d.z),
            product: Vec3::new(yz, xz, xy),
        }
    }

    #[inline(always)]
    pub fn about_x(self, angle: Angle<R>) -> Self {
        let (d, p) = (self.diagonal, self.product);
        let (yy, zz, yz) = angle.apply_to_block(d.y, d.z, p.x);
        let (xy, xz) = angle.apply(p.z, p.y);
        Self {
            mass: self.mass,
            first: self.first.about_x(angle),
            diagonal: Vec3::new(d.x, yy, zz),
            product: Vec3::new(yz, xz, xy),
        }
    }

    /// The body moved by `r`.
    #[inline(always)]
    pub fn shifted(self, r: Vec3<R>) -> Self {
        let (old, d, p) = (self.first, self.diagonal, self.product);
        let new = Vec3::new(
            old.x.plus_product(self.mass, r.x),
            old.y.plus_product(self.mass, r.y),
            old.z.plus_product(self.mass, r.z),
        );
        let sum = old + new;
        Self {
            mass: self.mass,
            first: new,
            diagonal: Vec3::new(
                d.x.plus_product(r.y, sum.y).plus_product(r.z, sum.z),
                d.y.plus_product(r.x, sum.x).plus_product(r.z, sum.z),
                d.z.plus_product(r.x, sum.x).plus_product(r.y, sum.y),
            ),
            product: Vec3::new(
                p.x.minus_product(r.y, new.z).minus_product(old.y, r.z),
                p.y.minus_product(r.x, new.z).minus_product(old.x, r.z),
                p.z.minus_product(r.x, new.y).minus_product(old.x, r.y),
            ),
        }
    }
}

impl<R: Real> AddAssign for Body<R> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.mass += other.mass;
        self.first = self.first + other.first;
        self.diagonal = self.diagonal + other.diagonal;
        self.product = self.product + other.product;
    }
}
