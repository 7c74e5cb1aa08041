//! How large and how deep a stage may be. `docs/assets.md` states the same figures.

use std::collections::{HashMap, HashSet};

use crate::diagnostic::{Code, Diagnostic, Result};

/// One file, or one layer of an archive once unpacked.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// All the files of one stage.
pub const MAX_STAGE_BYTES: u64 = 4 << 30;
pub const MAX_LAYERS: usize = 4096;
/// On the stage.
pub const MAX_PRIMS: usize = 50_000;
/// References, payloads, variants and inherits that reach one prim, its ancestors' included.
pub const MAX_ARCS_OF_PRIM: usize = 1000;
/// The same, summed over all prims.
pub const MAX_ARCS: usize = 100_000;
/// Chains of layers that name one another, from any one layer.
pub const MAX_ROUTES: usize = 100_000;
/// Brackets within brackets, and prims within prims.
pub const MAX_NESTING: usize = 256;

/// Spent on one prim or one layer. Arcs that multiply can make a small file take for ever.
pub const MAX_STALL_SECONDS: u32 = 10;

/// The most that one text layer may hold.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Not counting its meshes.
    bytes: usize,
    prims: usize,
}

impl Extent {
    /// Of what is composed.
    pub const ASSET: Self = Self {
        bytes: 16 << 20,
        prims: MAX_PRIMS,
    };
    /// Of a layer that one robot is picked from.
    pub const SCENE: Self = Self {
        bytes: 256 << 20,
        prims: 2_000_000,
    };

    pub fn check(self, bytes: usize, prims: usize) -> Result<()> {
        if bytes > self.bytes {
            return beyond_limit(&format!(
                "{} MiB of text besides its meshes",
                self.bytes >> 20
            ))
            .fail();
        }
        if prims > self.prims {
            return beyond_limit(&format!("{} prims", self.prims)).fail();
        }
        Ok(())
    }
}

/// `limit` completes "more than …".
pub fn beyond_limit(limit: &str) -> Diagnostic {
    Diagnostic::error(
        Code::UsdTooLarge,
        format!("this has more than {limit}, which is the limit"),
    )
    .remedy("name the robot's own asset, or its prim with --robot, and keep meshes in several binary layers")
}

/// Which layers name which. The library lists a sublayer once for each route to it, so a few
/// dozen small files can fill any memory.
#[derive(Default)]
pub struct Routes(HashMap<String, HashSet<String>>);

impl Routes {
    /// Returns whether the routes from `layer` are still within the limit.
    pub fn add(&mut self, layer: &str, named: &str) -> bool {
        let is_new = self
            .0
            .entry(layer.to_owned())
            .or_default()
            .insert(named.to_owned());
        !is_new
            || !self.0.contains_key(named)
            || self.count(layer, &mut HashMap::new()) <= MAX_ROUTES
    }

    pub fn first_to_name(&self, named: &str) -> Option<&String> {
        let naming = self.0.iter().filter(|(_, all)| all.contains(named));
        naming.map(|(layer, _)| layer).min()
    }

    fn count<'a>(&'a self, layer: &'a str, known: &mut HashMap<&'a str, usize>) -> usize {
        if let Some(&count) = known.get(layer) {
            return count;
        }
        // A cycle ends here; it is reported elsewhere.
        known.insert(layer, 0);
        let named = self.0.get(layer).into_iter().flatten();
        let count = named.fold(1, |sum: usize, next| {
            sum.saturating_add(self.count(next, known))
        });
        known.insert(layer, count);
        count
    }
}
