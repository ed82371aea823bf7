// Fails if dist is not what the source builds.
import { spawnSync } from "node:child_process";
import { build } from "vite";

const outDir = "node_modules/.cache/dist";
await build({ build: { outDir, emptyOutDir: true } });
if (spawnSync("diff", ["-rq", "dist", outDir], { stdio: "inherit" }).status !== 0) {
  console.error("The dashboard's built files are stale. Run: make dashboard");
  process.exit(1);
}
