import { Button, Divider } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useState, type ReactNode } from "react";
import type { Schema } from "../api/client";
import { session, setUp, signIn, signInWithRealm } from "../api/session";
import { Form } from "../ui/Form";
import { Failure } from "../ui/parts";
import logo from "./logo.svg";

export const Brand = () => (
  <span className="brand">
    <img src={logo} alt="" width={28} height={28} />
    wardn
  </span>
);

function Gate({ title, about, children }: { title: string; about: string; children: ReactNode }) {
  useDocumentTitle(`${title} · wardn`);
  return (
    <main className="gate">
      <Brand />
      <div className="panel panel-body">
        <div>
          <h1>{title}</h1>
          <p className="dim">{about}</p>
        </div>
        {children}
      </div>
    </main>
  );
}

const email = { name: "email", label: "Email", type: "email", required: true, autoComplete: "username" } as const;

export function SignIn() {
  const { options, error } = session.use();
  const [failure, setFailure] = useState<unknown>();
  const realm = options?.realm;
  return (
    <Gate title="Sign in" about="Your doors, cabinets and people, in one place.">
      <Failure error={failure ?? error} />
      {realm && (
        <>
          <Button variant="default" onClick={() => signInWithRealm(realm).catch(setFailure)}>
            Continue with single sign-on
          </Button>
          <Divider label="or with a local account" />
        </>
      )}
      <Form<Schema["SessionRequest"]>
        wide
        verb="Sign in"
        submit={signIn}
        fields={[email, { name: "password", label: "Password", type: "password", required: true, autoComplete: "current-password" }]}
      />
      {options?.demo && (
        <>
          <Divider label="This is the demo" />
          <Button variant="light" onClick={() => signIn({ email: "admin@wardn.local", password: "wardn-demo-admin" }).catch(setFailure)}>
            Explore as the administrator
          </Button>
        </>
      )}
    </Gate>
  );
}

export function SetUp() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  return (
    <Gate title="Welcome to wardn" about="Create the first administrator. This link works once.">
      {token ? (
        <Form<Schema["SetupRequest"]>
          wide
          verb="Create the account"
          initial={{ token }}
          submit={setUp}
          fields={[
            { name: "name", label: "Name", autoComplete: "name" },
            email,
            { name: "password", label: "Password", hint: "12 characters or more.", type: "password", required: true, autoComplete: "new-password" },
          ]}
        />
      ) : (
        <p>
          Open the whole link that wardn printed when it started, or <a href="/app/">sign in</a>.
        </p>
      )}
    </Gate>
  );
}
