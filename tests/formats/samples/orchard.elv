// Should the orchard be heated tonight?
id-with-svnodes "Orchard" {
default node states = (yes, no);
node Frost(finite-states) { kind-of-node = chance; states = ("mild" "hard"); comment = "h"; }
node Probe { kind-of-node = decision; title = "Probe; // or not"; }
node Reading { states = (warm, cold, none); }
node Heat { kind-of-node = decision; states = (on off); }
node Crop(continuous) { kind-of-node = utility; min = 0; max = 1; }
node Fee(continuous) { kind-of-node = utility; }
node Total(continuous) { kind-of-node = super-value; }
link Probe Reading;
link Reading Heat; /* what the grower
knows */
relation Frost { values = generalizedTable (0.7|range(0.5,0.9)|"mild [#1]" #); }
relation Reading Frost Probe { values = table (0.9 0 0.2 0  0.1 0 0.8 0  0 1 0 1); }
relation Crop Frost Heat { values = table ([mild, on] = 80, [hard off] = -50 [0, 1] = 1e2, ["hard", on] = 60); }
relation Fee Probe { kind-of-relation = utility; values = table (-3, 0); }
relation Total Crop Fee { values = function Sum(); }
}
