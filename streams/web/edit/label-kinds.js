// How each kind of label is named, made, added and removed.

import { mutate } from "./mutations.js";

export const SYSTEM_TYPE = "urn:li:ownershipType:__system__";

const urnsOf = (items) => items.map(({ urn }) => urn);

/** Connectors name a tag by its name, so that is its id, where it can be. */
async function createTag(name) {
  const id = /^[\w .:/-]+$/.test(name) ? name : undefined;
  try {
    return await mutate("createTag", "CreateTagInput", { id, name });
  } catch (error) {
    if (error.status !== 409) throw error;
    return mutate("createTag", "CreateTagInput", { name });
  }
}

const setDomain = (domainUrn, resources) =>
  mutate("batchSetDomain", "BatchSetDomainInput", { domainUrn, resources });

export const KINDS = {
  tags: {
    title: "tags",
    noun: "tag",
    type: "tag",
    aspect: "globalTags",
    prompt: "Find or create a tag",
    create: createTag,
    add: (items, resources) => mutate("batchAddTags", "BatchAddTagsInput", { tagUrns: urnsOf(items), resources }),
    remove: ({ urn }, resources) =>
      mutate("batchRemoveTags", "BatchRemoveTagsInput", { tagUrns: [urn], resources }),
  },
  terms: {
    title: "terms",
    noun: "term",
    type: "glossaryTerm",
    aspect: "glossaryTerms",
    prompt: "Find or create a term",
    create: (name) => mutate("createGlossaryTerm", "CreateGlossaryEntityInput", { name }),
    add: (items, resources) =>
      mutate("batchAddTerms", "BatchAddTermsInput", { termUrns: urnsOf(items), resources }),
    remove: ({ urn }, resources) =>
      mutate("batchRemoveTerms", "BatchRemoveTermsInput", { termUrns: [urn], resources }),
  },
  owners: {
    title: "owners",
    aspect: "ownership",
    prompt: "Find a user or a group",
    add(items, resources) {
      const owners = items.map(({ urn, type_urn }) =>
        // A built-in type goes by its name, which a token limited to some URNs may use too.
        type_urn.startsWith(SYSTEM_TYPE)
          ? { ownerUrn: urn, type: type_urn.slice(SYSTEM_TYPE.length).toUpperCase() }
          : { ownerUrn: urn, ownershipTypeUrn: type_urn },
      );
      return mutate("batchAddOwners", "BatchAddOwnersInput", { owners, resources });
    },
    remove({ urn, type_urn }, resources) {
      const input = { ownerUrns: [urn], ownershipTypeUrn: type_urn, resources };
      return mutate("batchRemoveOwners", "BatchRemoveOwnersInput", input);
    },
  },
  domains: {
    title: "domain",
    noun: "domain",
    type: "domain",
    aspect: "domains",
    prompt: "Find or create a domain",
    isSingle: true,
    create: (name) => mutate("createDomain", "CreateDomainInput", { name }),
    add: ([{ urn }], resources) => setDomain(urn, resources),
    remove: (_, resources) => setDomain(undefined, resources),
  },
};
