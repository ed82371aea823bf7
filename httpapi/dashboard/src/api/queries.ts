import { QueryClient, useQuery, type UseQueryOptions } from "@tanstack/react-query";
import { call, Problem, type Answer, type Params, type Route } from "./client";
import { forgetNames } from "./names";

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      gcTime: 60_000,
      staleTime: 2_000,
      refetchInterval: 30_000,
      networkMode: "always",
      retry: (failures, error) => failures < 1 && !(error instanceof Problem && (error.document.status ?? 500) < 500),
    },
  },
});

export type Read = Route & `GET ${string}`;
type ReadOptions<R extends Read> = Omit<UseQueryOptions<Answer<R>>, "queryKey" | "queryFn">;

/** Reads a route and keeps it fresh. Without params it waits for them. */
export function useRead<R extends Read>(route: R, params: Params<R> | undefined | false | null | "", options?: ReadOptions<R>) {
  return useQuery<Answer<R>>({ queryKey: [route, params], queryFn: () => call(route, params as Params<R>), enabled: !!params, ...options });
}

/** Options that read again soon for as long as something is under way. */
export const whilst = <T>(underWay: (data: T) => unknown, every = 1000) => ({
  refetchInterval: ({ state }: { state: { data?: T } }) => (state.data && underWay(state.data) ? every : 30_000),
});

/** Reads again all that is on the screen. A change can show anywhere, and a page has few reads. */
export function refresh() {
  forgetNames();
  return queries.invalidateQueries();
}

/** Returns the instant at which a zone's clock shows a time. The server works it out, since a browser's rules may be old. */
export const onZoneClock = async (id: string, local: string) => (await call("GET /zones/{id}/instant", { id, local })).instant;
