import { defineConfig } from "vite";

const wardn = process.env.WARDN_URL ?? "http://127.0.0.1:3000";

export default defineConfig({
  logLevel: "warn",
  build: {
    // The content security policy allows no data: URL for a font.
    assetsInlineLimit: 0,
    license: { fileName: "assets/licences.txt" },
    chunkSizeWarningLimit: 800,
    rolldownOptions: { checks: { pluginTimings: false, moduleLevelDirective: false } },
  },
  server: { proxy: { "/api/v1": { target: wardn }, "/ws": { target: wardn, ws: true } } },
});
