package main

import "testing"

func TestFeaturesChecksEachJobAtBothSizes(t *testing.T) {
	t.Parallel()
	last := figures(t, "features --scale 0.002 --wardn "+wardn(t), `features.#(name=="start-up").ms.1`)
	for _, feature := range last.Get("features").Array() {
		if feature.Get("ms.0").Float() <= 0 || feature.Get("excess").Float() <= 0 {
			t.Errorf("a feature has no figures: %s", feature.Raw)
		}
	}
}
