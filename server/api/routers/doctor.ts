import { doctorReport } from "../../../shared/contracts/doctor.ts";
import { diagnoseInstallation } from "../../doctor/diagnose.ts";
import { allowRole, emptyInput, router } from "../trpc.ts";

export const doctor = router({
  // Read-only, but restricted to operators because it calls the cloud and names the credential.
  run: allowRole("operator", "GET /admin/doctor", "Diagnose the installation and suggest fixes")
    .input(emptyInput)
    .output(doctorReport)
    .query(({ ctx, signal }) => diagnoseInstallation(ctx, signal)),
});
